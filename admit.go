package rebound

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/throttle"
)

// admit readies the next attempt, once it may be sent. If it returns a reason
// to stop instead, the last response is still whole.
func (c *call) admit() Reason {
	if c.last == nil {
		c.next = c.newAttempt()
		return goOn
	}
	if stop := c.awaitToken(); stop != goOn {
		return stop
	}
	c.next = c.newAttempt()
	return c.rewind()
}

// awaitToken waits rather than fails, so that a blip fails nobody. Each call
// looks again by itself, since a queue would release a stampede.
func (c *call) awaitToken() Reason {
	if c.transport.DisableThrottle {
		return goOn
	}
	lo, hi := c.backoff.window(1)
	limited := c.last.resp != nil && c.last.resp.StatusCode == http.StatusTooManyRequests
	claim := throttle.Retry{Ticket: &c.ticket, Step: hi, Allowance: c.allWaits, Limited: limited}
	for {
		granted, moving := c.transport.throttle.Take(c.req.URL, claim)
		if !moving { // waiting one's turn at a rate limit is bounded by the budget alone
			c.spent += claim.Slept
		}
		if granted {
			return goOn
		}
		d := min(max(span.Draw(lo, hi), minSleep), claim.Allowance-c.spent)
		if left, _ := c.timeLeft(time.Now()); d <= 0 || d >= left {
			return ReasonThrottled
		}
		if stop := c.sleep(d); stop != goOn {
			return stop
		}
		claim.Slept = d
	}
}

// rewind readies the request body for another attempt. That can mean waiting
// for GetBody, or for the last attempt's Read to return.
func (c *call) rewind() Reason {
	ctx, cancel := context.WithTimeout(c.ctx, c.budgetLeft(time.Now()))
	defer cancel()
	if err := c.body.Rewind(ctx, c.attemptTimeout.limit); err != nil {
		c.last.err = fault.After(err, c.failure)
		return cmp.Or(c.outOfTime(0), ReasonBody)
	}
	return c.outOfTime(0)
}
