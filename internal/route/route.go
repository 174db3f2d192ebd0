// Package route decides where each attempt of a call goes, and whether the
// throttle lets it. It never waits or sends.
package route

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/backoff"
	"github.com/rebound/rebound/internal/balance"
	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/span"
)

// A Config is what the routes of many calls share.
type Config struct {
	Hosts                    *hosts.Table
	Endpoints                endpoint.List
	FailFast, Hedge, Balance bool
	AllWaits                 time.Duration // the most that one call's backoff can add up to
}

// A Route is one call's way among its backends.
type Route struct {
	config *Config
	url    *url.URL

	// In the order in which the call prefers them. A host that has never failed
	// is not worth remembering, so most calls have none.
	backends []backend

	spent time.Duration // of its wait for a token: backoff counts, and hints do not
}

// A Query describes the attempt that is to be made.
type Query struct {
	Now        time.Time
	Timeout    time.Duration // how long it can wait for an answer
	Scale      float64       // by which its waits have shrunk to fit its time; for NeedsToken
	Hedgeable  bool
	NeedsToken bool // it is a retry, and the throttle applies
}

// ErrNoToken says that the throttle holds a retry back for now.
var ErrNoToken = errors.New("the throttle has no token")

// Down is the error of a call that fails fast.
type Down struct {
	After time.Duration // until one of its backends takes a probe
}

func (*Down) Error() string { return "the host is down" }

// New returns the route of a call to u. preferred goes first, if it is not nil.
func New(c *Config, u *url.URL, preferred *endpoint.Entry) Route {
	r := Route{config: c, url: u}
	if own := c.Endpoints.Match(u); own != nil {
		r.backends = make([]backend, 0, len(c.Endpoints))
		first := cmp.Or(preferred, own)
		if r.add(first, own); own != first {
			r.add(own, own)
		}
		r.backends[0].preferred = preferred != nil
		for i := range c.Endpoints {
			if e := &c.Endpoints[i]; e != first && e != own {
				r.add(e, own)
			}
		}
	} else if c.FailFast || c.Hedge {
		r.addHost()
	}
	if r.Several() || c.FailFast || c.Hedge {
		for i := range r.backends {
			r.backends[i].Host.Track()
			r.backends[i].Balanced = c.Balance && r.Several()
		}
	}
	return r
}

func (r *Route) add(e, own *endpoint.Entry) {
	r.backends = append(r.backends, backend{CallState: hosts.CallState{Host: r.config.Hosts.Get(e.Name)}, entry: e, own: own})
}

// addHost makes the URL's host the call's backend, if it has none.
func (r *Route) addHost() {
	if r.backends == nil {
		r.backends = []backend{{CallState: hosts.CallState{Host: r.config.Hosts.Get(endpoint.Host(r.url))}}}
	}
}

// known returns a state for a call that has no backend. Its Host is nil unless
// other calls have made that worth remembering.
func (r *Route) known() hosts.CallState {
	if r.config.Hosts.Empty() {
		return hosts.CallState{}
	}
	return hosts.CallState{Host: r.config.Hosts.Find(endpoint.Host(r.url))}
}

// Direct reports whether there is nothing to choose: the zero Target will do.
func (r *Route) Direct() bool { return r.backends == nil }

// Several reports whether the call has more than one backend.
func (r *Route) Several() bool { return len(r.backends) > 1 }

// Pick returns where the next attempt goes. Its error is ErrNoToken or a *Down.
func (r *Route) Pick(q Query) (Target, error) {
	if r.Direct() {
		return Target{}, nil
	}
	t, starved := r.pickUpTo(demoted, q)
	switch {
	case t.backend != nil:
		return t, nil
	case starved:
		return t, ErrNoToken
	}
	if down := r.FailFast(q); down != nil {
		return t, down
	}
	// All are down, so none is better than the first.
	first := max(slices.IndexFunc(r.backends, func(b backend) bool { return r.ready(&b, q) && !b.unusable }), 0)
	if t.backend = &r.backends[first]; !r.token(t.backend, q) {
		return Target{}, ErrNoToken
	}
	return t, nil
}

// Failover returns an untried backend that can take a retry at once, if there is one.
func (r *Route) Failover(q Query) (Target, bool) {
	if !r.Several() {
		return Target{}, false
	}
	t, _ := r.pickUpTo(sick, q)
	return t, t.backend != nil
}

// A rank orders a call's backends.
type rank int

const (
	healthy rank = iota
	sick
	demoted // it asked to be left alone
)

func (r *Route) rank(b *backend, q Query) rank {
	switch {
	case b.Host.Demoted(q.Now):
		return demoted
	case r.Several() && b.Host.Sick(b.Balanced):
		return sick
	}
	return healthy
}

// pickUpTo returns the best untried backend that can take the attempt, and is of
// no worse a rank than last. If it finds none, starved says that one lacked only
// the token.
func (r *Route) pickUpTo(last rank, q Query) (t Target, starved bool) {
	if first := &r.backends[0]; first.Balanced && !first.preferred {
		if t = r.spread(q); t.backend != nil {
			return t, false
		}
	}
	for rank := healthy; rank <= last && t.backend == nil && !starved; rank++ {
		t, starved = r.pick(rank, q)
	}
	return t, starved
}

// pick returns the first untried backend of a rank that is up and has a token.
// One that would come before it, if it were well, may be due a probe instead.
func (r *Route) pick(wanted rank, q Query) (t Target, starved bool) {
	for i := range r.backends {
		b := &r.backends[i]
		if b.tried || !r.ready(b, q) {
			continue
		}
		switch rank := r.rank(b, q); {
		case rank != wanted && (rank == demoted || wanted != healthy):
		case rank != wanted || r.down(b, q):
			if r.probe(b, q) {
				return Target{backend: b, Probe: true}, false
			}
		case r.token(b, q):
			return Target{backend: b}, false
		default:
			starved = true
		}
	}
	return Target{}, starved
}

// spread is pick for Balance. It takes the better of two healthy backends.
func (r *Route) spread(q Query) Target {
	var candidates []*backend
	for i := range r.backends {
		switch b := &r.backends[i]; {
		case b.tried || !r.ready(b, q) || b.Host.Demoted(q.Now):
		case r.rank(b, q) == healthy && !r.down(b, q):
			candidates = append(candidates, b)
		case r.probe(b, q):
			return Target{backend: b, Probe: true}
		}
	}
	if len(candidates) > 0 {
		b := candidates[balance.Choose(len(candidates), func(i int) balance.Load { return candidates[i].Host.Load() }, q.Now)]
		if r.token(b, q) {
			return Target{backend: b}
		}
	}
	return Target{}
}

// probe reports whether the attempt should try b, which is down or sick.
func (r *Route) probe(b *backend, q Query) bool {
	if r.down(b, q) {
		return b.Host.Probe(r.caller(q), !q.Hedgeable && r.spare(b, q) != nil, q.Now)
	}
	return !q.NeedsToken && b.Host.Trial(q.Now)
}

// PickHedge returns where a hedge of the attempt at first goes, if its host can
// afford one. That of a probe is free, and must go elsewhere.
func (r *Route) PickHedge(q Query, first Target) (Target, bool) {
	if r.addHost(); first.backend == nil {
		first.backend = &r.backends[0]
	}
	t := Target{backend: r.spare(first.backend, q)}
	if first.Probe {
		return t, t.backend != nil
	}
	if t.backend == nil && r.open(first.backend, q) {
		t.backend = first.backend
	}
	host := first.backend.Host
	switch {
	case t.backend == nil || t.backend.Host.ShortOfTokens(r.config.AllWaits, q.Now):
		return Target{}, false
	case t.backend != first.backend && host.HalfDown():
		return t, true // it takes the place of a request that will not be answered
	case !host.SpendHedge():
		return Target{}, false
	}
	t.payer = host
	return t, true
}

// Retire reports whether the attempt at t should be the last request on its connection.
func (r *Route) Retire(t Target) bool {
	if t.backend != nil {
		return t.backend.Retire(time.Now)
	}
	known := r.known()
	return known.Host != nil && known.Retire(time.Now)
}

// FailFast returns an error if the call must end because all its backends are down.
func (r *Route) FailFast(q Query) *Down {
	if !r.config.FailFast {
		return nil
	}
	after := span.Forever
	for i := range r.backends {
		b := &r.backends[i]
		if !r.down(b, q) {
			return nil
		}
		after = min(after, b.Host.UntilProbe(q.Now))
	}
	return &Down{After: after}
}

// Done takes in the result of the attempt at t. If it is worth a retry, after is
// its hint: that keeps this call away, and puts the backend last for all others.
// It returns the start or end of the backend's outage, if this call is to tell that.
func (r *Route) Done(t Target, result hosts.Result, retry bool, after time.Duration) (balance.Transition, bool) {
	result.Caller.Path = r.url.Path
	b := t.backend
	if b == nil && (retry || result.Unanswered) {
		r.addHost()
		b = &r.backends[0]
	}
	if b == nil {
		if known := r.known(); known.Host != nil {
			known.Record(result)
		}
		return balance.Transition{}, false
	}
	b.tried = true
	b.Record(result)
	now := result.Began.Add(result.Took)
	if retry && after > 0 {
		if until := now.Add(after); until.After(b.notBefore) {
			b.notBefore = until
		}
		r.Demote(t, after)
	}
	if !r.Several() && !r.config.FailFast {
		return balance.Transition{}, false // no call keeps away
	}
	return b.Host.Transition(r.Several(), b.Balanced, now)
}

// Demote puts t last for all calls, for d.
func (r *Route) Demote(t Target, d time.Duration) {
	if d > 0 && r.Several() {
		t.backend.Host.Demote(time.Now().Add(min(d, limit.MaxPause)))
	}
}

// Exclude keeps the call from t for good, and reports whether it has anywhere else to go.
func (r *Route) Exclude(t Target) bool {
	if !slices.ContainsFunc(r.backends, func(b backend) bool { return !b.unusable && b.entry != t.Entry() }) {
		return false
	}
	t.backend.unusable = true
	return true
}

// Untried reports whether a healthy backend other than t is left in this round.
func (r *Route) Untried(t Target, q Query) bool {
	other := r.spare(t.backend, q)
	return other != nil && !other.tried
}

// Again returns t for a retry at another of its addresses, if the throttle lets that go at once.
func (r *Route) Again(q Query, t Target) (Target, bool) {
	if r.addHost(); t.backend == nil {
		t.backend = &r.backends[0]
	}
	return Target{backend: t.backend}, r.token(t.backend, q)
}

// Reconsider reports whether a call that waits to go to t should pick again,
// because t is paused for so long, or has gone down.
func (r *Route) Reconsider(q Query, t Target, paused time.Duration) bool {
	r.Demote(t, paused)
	down := !t.Probe && r.down(t.backend, q)
	if !down && !t.backend.Host.Demoted(q.Now) {
		return false
	}
	return r.Untried(t, q) || down && r.FailFast(q) != nil
}

// StayAt makes t the call's only backend.
func (r *Route) StayAt(t Target) {
	if r.Several() {
		i := slices.IndexFunc(r.backends, func(b backend) bool { return b.entry == t.Entry() })
		r.backends = r.backends[i : i+1]
	}
}

// EndRound makes every backend untried again. It returns how long hints keep the
// call from all those that are up or, if none is, from all of them. The round's
// last attempt went to last, and got the hint after.
func (r *Route) EndRound(q Query, last Target, after time.Duration) time.Duration {
	r.addHost()
	up, all := span.Forever, span.Forever
	anyUp := false
	for i := range r.backends {
		b := &r.backends[i]
		if b.tried = b.unusable; b.unusable {
			continue
		}
		hint := max(b.notBefore.Sub(q.Now), 0)
		if b == last.backend || !r.Several() {
			hint = max(hint, after)
		}
		if all = min(all, hint); !r.down(b, q) {
			up, anyUp = min(up, hint), true
		}
	}
	if anyUp {
		return up
	}
	return all
}

// BackOff notes that the call will wait d of its own accord, after EndRound. If
// it has nowhere else to go, it takes its token first.
func (r *Route) BackOff(q Query, d time.Duration) {
	r.spent = span.Add(r.spent, d)
	if q.NeedsToken && !r.Several() {
		r.backends[0].Reserve(r.config.AllWaits, q.Now)
	}
}

// TokenWait returns how long to wait after ErrNoToken, or false if the call
// should give up. Each call looks again by itself, since a queue would release a
// stampede. step is its usual wait, and took the time of its last attempt.
func (r *Route) TokenWait(step, left, took time.Duration) (time.Duration, bool) {
	useful := max(left-took, 0) // a later retry would not be answered in time
	// Near its deadline a call looks more often, so that a backlog clears in time.
	d := max(min(step, span.Draw(useful/8, useful/4)), step/10, backoff.MinWait)
	if d = min(d, hosts.MaxTokenWait(r.config.AllWaits)-r.spent); d <= 0 || d >= left {
		return 0, false
	}
	r.spent += d
	return d, true
}

// token reports whether the throttle lets the attempt go to b now. The call's
// wait for one starts over whenever other calls get through.
func (r *Route) token(b *backend, q Query) bool {
	if !q.NeedsToken {
		return true
	}
	if r.Several() {
		q.Scale = 1 // it may be going to a host that has not failed it
	}
	granted, moved := b.Take(r.config.AllWaits, q.Scale, q.Now)
	if moved && !granted {
		r.spent = 0
	}
	return granted
}

// spare returns an open backend other than b, one not yet tried if it can, or nil.
func (r *Route) spare(b *backend, q Query) (best *backend) {
	for i := range r.backends {
		if other := &r.backends[i]; other != b && (best == nil || best.tried && !other.tried) && r.open(other, q) && r.rank(other, q) == healthy {
			best = other
		}
	}
	return best
}

// open reports whether nothing speaks against going to b.
func (r *Route) open(b *backend, q Query) bool {
	return r.ready(b, q) && !b.unusable && !b.Host.Demoted(q.Now) && !r.down(b, q)
}

// ready reports whether the hint that b gave this call has been waited out.
func (r *Route) ready(b *backend, q Query) bool { return !r.Several() || !b.notBefore.After(q.Now) }

func (r *Route) down(b *backend, q Query) bool { return b.Host.Down(r.caller(q)) }

func (r *Route) caller(q Query) hosts.Caller {
	return hosts.Caller{Path: r.url.Path, Timeout: q.Timeout}
}
