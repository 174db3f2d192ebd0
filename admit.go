package rebound

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/limit"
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
	c.next.req.Close = c.next.req.Close || to.Retire() && !upgrade(c.out)
	if stop := c.awaitTurn(c.next); stop != goOn || c.last == nil {
		return stop
	}
	return c.rewind()
}

// choose returns where the next attempt goes. A retry that finds no token waits
// rather than fails, so that a blip fails nobody.
func (c *call) choose() (target, Reason) {
	switch {
	case c.onward.site != nil:
		return c.onward, goOn
	case c.last == nil && !c.watched:
		return target{site: &c.sites[0]}, goOn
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

// awaitTurn waits until the Limiter admits a.
func (c *call) awaitTurn(a *attempt) Reason {
	l := c.policy.Limiter
	if l == nil {
		return goOn
	}
	a.turn = l.newTurn(&a.req)
	claim := c.claim(a)
	owed := c.owed
	if c.owed = 0; l.Store == nil && l.gates.TryAdmit(l.rules(), claim, &a.turn.place) {
		return goOn
	}

	began := time.Now()
	claim.Within = c.deadlineLeft(began)
	if !c.budget.elastic {
		claim.Within = min(claim.Within, c.budgetLeft(began))
	}
	if c.last != nil && claim.Within != NoLimit {
		claim.Within -= time.Millisecond // past the deadline, its response could not be returned
	}
	err := l.gates.Admit(c.ctx, l.rules(), claim, &a.turn.place)

	queued := time.Since(began)
	held := max(queued-owed, 0)
	c.held, c.waited = c.held+held, c.waited+queued-held
	if c.budget.elastic {
		c.free += held
	}
	if err == nil {
		return goOn
	}
	late := new(limit.Late)
	isLate := errors.As(err, &late)
	if c.refuse(err, late.After); isLate {
		return ReasonLimited
	}
	return reasonEnded
}

func (c *call) claim(a *attempt) limit.Claim {
	return limit.Claim{Key: a.turn.key, Since: c.start, Cancel: c.cancel, Log: c, Failures: c.attempts}
}

// StoreFailed is for limit.Log.
func (c *call) StoreFailed(err error) {
	c.log(slog.LevelWarn, "rebound: the Limiter's Store failed, so it goes on alone", Event{Request: c.req, Err: err})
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

func upgrade(req *http.Request) bool {
	return req.Method == http.MethodConnect || len(req.Header["Upgrade"]) > 0
}
