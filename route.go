package rebound

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/hosts"
)

// A route is the places that a call may go to, and its way among them. Under a
// policy that tracks no hosts, a call has none until it fails.
type route struct {
	sites     []site          // in the order in which it prefers them
	own       *endpoint.Entry // the one that its URL lies under, if any
	onward    target          // where it fails over to, if it does
	failovers int             // attempts that followed no wait
	owed      time.Duration   // backoff that is served in the Limiter's queue
	home      *endpoint.Entry // for a resume: the only one that is asked for a range
	whole     *http.Request   // and what the others are asked
	room      [2]site         // saves sites an allocation
}

// A site is one place, and the call's dealings with it.
type site struct {
	hosts.Visit
	entry     *endpoint.Entry // nil without Endpoints
	notBefore time.Duration   // from the call's start: what its hint asked for
	tried     bool            // in this round
}

// A target is the site that was chosen for an attempt.
type target struct {
	*site
	probe bool // it is down, and the attempt is to find out if it still is
}

// findSites lists the call's sites: preferred if it is one, own, and the rest.
// own is the entry that the call's URL lies under, if any.
func (c *call) findSites(own, preferred *endpoint.Entry) {
	c.route = &route{own: own}
	c.sites = c.room[:0]
	add := func(name string, e *endpoint.Entry) {
		if !slices.ContainsFunc(c.sites, func(s site) bool { return s.entry == e }) {
			c.sites = append(c.sites, site{Visit: hosts.Visit{Host: c.transport.hosts.Get(name)}, entry: e})
		}
	}
	if c.own == nil {
		add(endpoint.Host(c.req.URL), nil)
	} else {
		first := cmp.Or(preferred, c.own)
		add(first.Name, first)
		add(c.own.Name, c.own)
		for i := range c.endpoints {
			add(c.endpoints[i].Name, &c.endpoints[i])
		}
	}
	if len(c.sites) > 1 || c.policy.FailFast || c.hedge {
		for i := range c.sites {
			c.sites[i].Host.Watch()
		}
	}
}

// stayAt makes s the call's only site.
func (c *call) stayAt(s *site) {
	i := slices.IndexFunc(c.sites, func(other site) bool { return other.entry == s.entry })
	c.sites = c.sites[i : i+1]
}

// caller describes the call to a host that may be down.
func (c *call) caller(now time.Time) hosts.Caller {
	left, _ := c.timeLeft(now)
	return hosts.Caller{Path: c.req.URL.Path, Patience: min(left, c.attemptTimeout.limit)}
}

// ready reports whether the hint that s gave this call has been waited out.
func (c *call) ready(s *site, now time.Time) bool {
	return len(c.sites) == 1 || s.notBefore <= now.Sub(c.start)
}

// open reports whether nothing speaks against going to s.
func (c *call) open(s *site, now time.Time) bool {
	return c.ready(s, now) && !s.Host.Benched(now) && !s.Host.Down(c.caller(now))
}

// pick returns the first untried site that is up and has a token, or is due a
// probe. It looks only at those that are benched, or only at the others. If it
// finds none, starved says that one lacked only the token.
func (c *call) pick(benched bool, now time.Time) (to target, starved bool) {
	caller := c.caller(now)
	for i := range c.sites {
		switch s := &c.sites[i]; {
		case s.tried || !c.ready(s, now) || s.Host.Benched(now) != benched:
		case s.Host.Down(caller):
			if s.Host.Probe(caller, !c.raceable() && c.spare(s, now) != nil, now) {
				return target{s, true}, false
			}
		case c.token(s, now):
			return target{site: s}, false
		default:
			starved = true
		}
	}
	return target{}, starved
}

// spare returns an open site other than s, one not yet tried if it can, or nil.
func (c *call) spare(s *site, now time.Time) (best *site) {
	for i := range c.sites {
		if other := &c.sites[i]; other != s && (best == nil || best.tried && !other.tried) && c.open(other, now) {
			best = other
		}
	}
	return best
}

// failsFast reports whether the call must end because all its sites are down,
// and if so notes when the first of them takes a probe.
func (c *call) failsFast(now time.Time) bool {
	if !c.policy.FailFast {
		return false
	}
	caller, after := c.caller(now), NoLimit
	for i := range c.sites {
		host := c.sites[i].Host
		if !host.Down(caller) {
			return false
		}
		after = min(after, host.UntilProbe(now))
	}
	c.refuse(errDown, after)
	return true
}

var errDown = errors.New("the host is down")

// endRound makes every site untried again. It returns how long hints keep the
// call from all the sites that are up or, if none is, from all of them.
func (c *call) endRound(now time.Time) time.Duration {
	up, all := NoLimit, NoLimit
	anyUp := false
	for i := range c.sites {
		s := &c.sites[i]
		s.tried = false
		hint := max(s.notBefore-now.Sub(c.start), 0)
		if s == c.last.site || len(c.sites) == 1 {
			hint = max(hint, c.last.After)
		}
		if all = min(all, hint); !s.Host.Down(c.caller(now)) {
			up, anyUp = min(up, hint), true
		}
	}
	if anyUp {
		return up
	}
	return all
}
