package rebound

import (
	"cmp"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/safety"
)

// unlearnedHedgeDelay stands in for a host's 95th percentile until that is known.
const unlearnedHedgeDelay = time.Second

// raceable reports whether two attempts of the request can run at once without
// harm. PUT and DELETE cannot: a late twin could undo a newer write. Nor can a
// conditional write, whose twins would refuse each other.
func (c *call) raceable() bool {
	req := c.out
	if c.resuming || safety.Upgrade(req) || c.trailers || safety.HasBody(req) && req.GetBody == nil {
		return false
	}
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, "QUERY":
		return true
	}
	return c.policy.AssumeIdempotent && !safety.Conditional(req)
}

// hedgeDelay returns how long a may take before it is raced, or zero for ever.
// A probe is raced under any policy, so that its caller still gets an answer.
func (c *call) hedgeDelay(a *attempt, now time.Time) time.Duration {
	if !c.hedge && !a.probe || !c.raceable() {
		return 0
	}
	if usual := cmp.Or(c.policy.HedgeAfter, a.site.Host.HedgeDelay()); usual > 0 && !a.probe {
		return usual
	}
	return min(unlearnedHedgeDelay, c.caller(now).Patience/2)
}

// admitHedge aims r's hedge to race a, and reports whether it may go at once.
func (c *call) admitHedge(r *race, a *attempt) bool {
	now := time.Now()
	to := c.spare(a.site, now)
	if to == nil && !a.probe && c.open(a.site, now) {
		to = a.site
	}
	// Some GetBody functions rewind the very reader that a is still sending.
	if to == nil || !a.upload.finished() {
		return false
	}
	if !a.probe {
		if to.Host.ShortOfTokens(c.allWaits, now) {
			return false
		}
		var ok bool
		if r.cost, ok = a.site.Host.SpendHedge(to != a.site); !ok {
			return false
		}
	}
	h := &r.hedge
	h.aim(target{site: to})
	l := c.policy.Limiter
	if l == nil {
		return true
	}
	h.turn = l.newTurn(&h.req)
	return l.gates.TryAdmit(l.rules(), c.claim(h), &h.turn.place)
}
