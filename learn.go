package rebound

import (
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/span"
)

// learn takes a judged attempt into its host's books and the call's, and reports it.
func (c *call) learn(a *attempt) {
	s := a.to.site
	s.tried = true
	if a.Retry {
		c.know(s)
		c.heed(s, a.After, a.clock.Origin().Add(a.took))
	} else if s.Host == nil && !c.transport.hosts.Empty() {
		s.Host = c.transport.hosts.Find(c.hostName(s)) // one that never failed is not remembered
	}
	if s.Host != nil {
		s.Record(c.result(a))
	}
	if len(c.sites) > 1 {
		c.bench(s, a.turn.paused()) // a spent quota too
	}
	c.record(&a.outcome)
	if a.forces == ReasonUnsafe { // its status would tell a wrong story
		a.discard()
		a.resp, a.err = nil, fault.After(a.failure(), c.failure)
	}
}

func (c *call) result(a *attempt) hosts.Result {
	r := hosts.Result{
		Sign: a.sign, Began: a.clock.Origin(), Took: a.took,
		Abandoned: a.abandoned, Probe: a.to.probe, EarnsHedge: c.hedge && c.attempts == 1 && !a.hedged,
	}
	if a.sign != hosts.Answered {
		r.Caller = c.caller(r.Began)
	}
	return r
}

// heed keeps this call from s for as long as its hint asks, and puts s last for
// all others.
func (c *call) heed(s *site, hint time.Duration, given time.Time) {
	if hint > 0 {
		s.notBefore = max(s.notBefore, span.Add(given.Sub(c.start), hint))
		c.bench(s, hint)
	}
}

func (c *call) bench(s *site, d time.Duration) {
	if d > 0 && len(c.sites) > 1 {
		s.Host.Bench(time.Now().Add(min(d, limit.MaxPause)))
	}
}
