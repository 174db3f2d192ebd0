package rebound

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/safety"
)

// admit readies the next attempt, once it may be sent. If it returns a reason
// to stop instead, the last response is still whole.
func (c *call) admit() Reason {
	to, stop := c.choose()
	if stop != goOn {
		return stop
	}
	c.next = c.newAttempt()
	c.next.aim(to)
	if c.last != nil && to.Retire() && !safety.Upgrade(c.out) {
		c.next.req.Close = true
	}
	if stop := c.awaitTurn(c.next); stop != goOn || c.last == nil {
		return stop
	}
	return c.rewind()
}

// choose returns where the next attempt goes. A retry that finds no token waits
// rather than fails, so that a blip fails nobody.
func (c *call) choose() (target, Reason) {
	switch {
	case c.route == nil:
		return target{}, goOn
	case c.onward.site != nil:
		return c.onward, goOn
	}
	for now := c.now(); ; now = time.Now() {
		to, starved := c.pick(false, now)
		if to.site == nil && !starved {
			to, starved = c.pick(true, now) // those that asked to be left alone go last
		}
		switch {
		case to.site != nil:
			return to, goOn
		case starved:
		case c.failsFast(now):
			return to, ReasonDown
		default: // all are down, so none is better than the first
			first := max(slices.IndexFunc(c.sites, func(s site) bool { return c.ready(&s, now) }), 0)
			if to.site = &c.sites[first]; c.token(to.site, now) {
				return to, goOn
			}
		}
		if stop := c.lookAgain(); stop != goOn {
			return to, stop
		}
	}
}

// now returns the time, without reading the clock again for a new call.
func (c *call) now() time.Time {
	if c.last == nil && !c.resuming && c.held == 0 {
		return c.start
	}
	return time.Now()
}

// refuse notes why the next attempt is not made, and when one might be.
func (c *call) refuse(why error, after time.Duration) {
	if c.last == nil {
		c.last = &attempt{outcome: outcome{err: why, Verdict: Verdict{After: after}}}
	}
	c.comeBackIn(after)
}

// rewind readies the request body for another attempt. That can mean waiting
// for GetBody, or for the last attempt's Read to return.
func (c *call) rewind() Reason {
	defer addTime(&c.waited, time.Now())
	ctx, cancel := context.WithTimeout(c.ctx, c.budgetLeft(time.Now()))
	defer cancel()
	if err := c.body.Rewind(ctx, c.attemptTimeout.limit); err != nil {
		c.last.err = fault.After(err, c.failure)
		return cmp.Or(c.outOfTime(0), ReasonBody)
	}
	return c.outOfTime(0)
}
