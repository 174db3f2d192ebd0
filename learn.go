package rebound

import (
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
)

// learn takes a judged attempt into its host's books and the call's, and reports it.
func (c *call) learn(a *attempt) {
	if c.route == nil && a.Retry {
		c.findSites(nil, nil) // under an entry, it would have had a route
		a.site = &c.sites[0]
	}
	if s := a.site; s != nil {
		s.tried = true
		s.Record(c.result(a))
		if a.Retry {
			c.heed(s, a.After, a.clock.Origin().Add(a.took))
		}
		if len(c.sites) > 1 {
			c.bench(s, a.turn.paused()) // a spent quota too
		}
	} else if table := &c.transport.hosts; !table.Empty() {
		// A host that has never failed is not worth remembering.
		if visit := (hosts.Visit{Host: table.Find(endpoint.Host(c.req.URL))}); visit.Host != nil {
			visit.Record(c.result(a))
		}
	}
	if a.applied && a.site != nil && !c.policy.AssumeIdempotent && !safety.IdempotentMethod(a.req.Method) {
		c.stayAt(a.site) // another endpoint may not know its key
	}
	c.free += a.upload.freeTime()
	c.record(&a.outcome)
	if a.doubtful { // its status would tell a wrong story
		a.discard()
		a.resp, a.err = nil, fault.After(a.failure(), c.failure)
	}
}

func (c *call) result(a *attempt) hosts.Result {
	r := hosts.Result{
		Sign: a.sign, Began: a.clock.Origin(), Took: a.took,
		Abandoned: a.abandoned, Probe: a.probe, EarnsHedge: c.hedge && c.attempts == 1 && !a.hedged,
	}
	if a.sign != hosts.Answered {
		r.Caller, r.Shared = c.caller(r.Began), a.resp == nil || a.resp.ProtoMajor > 1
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
