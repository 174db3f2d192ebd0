package rebound

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/limit"
)

// A turn is an attempt's place at the Limiter. Its methods do nothing on nil.
type turn struct {
	limiter *Limiter
	key     string
	place   limit.Place
	unwatch func() bool // may be nil

	// The place goes back only once both are set, or the next request could
	// leave before the Limiter has heard of this one's Retry-After.
	reported, ended atomic.Bool
}

// newTurn returns a turn for req, which has yet to be admitted.
func (l *Limiter) newTurn(req *http.Request) *turn {
	if l.Key != nil {
		return &turn{limiter: l, key: l.Key(req)}
	}
	return &turn{limiter: l, key: endpoint.Host(req.URL)}
}

// awaitTurn waits until the Limiter admits a.
func (c *call) awaitTurn(a *attempt) Reason {
	l := c.policy.Limiter
	if l == nil {
		return goOn
	}
	a.turn = l.newTurn(&a.req)
	claim := c.claim(a)
	if l.Store == nil && l.gates.TryAdmit(l.rules(), claim, &a.turn.place) {
		return goOn
	}

	began := time.Now()
	claim.Within = c.deadlineLeft(began)
	if !c.budget.elastic {
		claim.Within = min(claim.Within, c.budgetLeft(began))
	}
	var owed time.Duration
	if c.last != nil {
		if owed = c.owed; claim.Within != NoLimit {
			claim.Within -= time.Millisecond // past the deadline, its response could not be returned
		}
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

// report tells the Limiter what came of the attempt, whose call has context ctx.
func (t *turn) report(ctx context.Context, o *outcome) {
	if t == nil {
		return
	}
	answer := limit.Answer{After: o.After}
	if o.resp != nil {
		answer.Status, answer.Header = o.resp.StatusCode, o.resp.Header
	}
	t.place.Report(answer)
	if t.limiter.MaxInFlight > 0 && ctx.Done() != nil && !t.ended.Load() {
		t.unwatch = context.AfterFunc(ctx, t.place.Release) // a caller that cancels may never close the body
	}
	if t.reported.Store(true); t.ended.Load() {
		t.release()
	}
}

// end says that the attempt is over. It may be called from any goroutine.
func (t *turn) end() {
	if t == nil {
		return
	}
	if t.ended.Store(true); t.reported.Load() {
		t.release()
	}
}

// release gives the place back now.
func (t *turn) release() {
	if t == nil {
		return
	}
	if t.unwatch != nil {
		t.unwatch()
	}
	t.place.Release()
}

// paused returns for how long the Limiter holds every request of t's key.
func (t *turn) paused() time.Duration {
	if t == nil {
		return 0
	}
	return t.limiter.gates.Paused(t.key)
}
