package rebound

import (
	"time"

	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/span"
)

// throttled reports whether the next attempt needs a token.
func (c *call) throttled() bool {
	if c.last == nil || c.transport.DisableThrottle {
		return false
	}
	return c.policy.Limiter == nil || c.last.sign != hosts.Limited // a Limiter paces those better
}

// token reports whether the throttle lets the next attempt go to s now. The
// call's patience starts over whenever other calls get through.
func (c *call) token(s *site, now time.Time) bool {
	if !c.throttled() {
		return true
	}
	granted, moved := s.Take(c.allWaits, now)
	if moved && !granted {
		c.spent = 0
	}
	return granted
}

// lookAgain waits until it is time for another look for a token. Each call
// looks by itself, since a queue would release a stampede.
func (c *call) lookAgain() Reason {
	left, _ := c.timeLeft(time.Now())
	useful := max(left-c.last.took, 0) // a later retry would not be answered in time
	step := span.Draw(c.backoff.window(1))
	// Near its deadline a call looks more often, so that a backlog clears in time.
	d := max(min(step, span.Draw(useful/8, useful/4)), step/10, minSleep)
	if d = min(d, hosts.Patience(c.allWaits)-c.spent); d <= 0 || d >= left {
		return ReasonThrottled
	}
	c.spent += d
	return c.sleep(d, &c.held)
}
