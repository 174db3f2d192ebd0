// Package limit decides when each request may go, so that a client keeps to its
// own limits and to those that servers state or show.
//
// Each key has a gate: a queue, and the rules that hold its head. The rules are
// given the time, and know nothing of locks or timers. Waiting is done by the
// callers, so an idle Table has no goroutine or timer.
package limit

import (
	"context"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// MaxPause bounds what one answer can hold up. It covers an hourly quota, and
// keeps a faulty hint from stopping a service for good.
const MaxPause = 65 * time.Minute

// Rules are the user's limits, for each key. They are valid, and the same in
// every call on one Table.
type Rules struct {
	Rate        float64 // zero: none
	Burst       int     // zero means 1
	MaxInFlight int     // zero: none
	Store       Store   // nil: none
}

// A Log is told once of each spell of Store failure, on a caller's goroutine.
type Log interface{ StoreFailed(error) }

// A Claim is an attempt that wants to be sent.
type Claim struct {
	Key    string          // may be a secret, so only hashes of it are kept
	Since  time.Time       // when its call began: the oldest goes first
	Within time.Duration   // how long it may wait; span.Forever if there is no limit
	Cancel <-chan struct{} // may be nil
	Log    Log             // may be nil

	Failures int // its call's attempts so far
}

// Late is the error of a Claim that cannot be admitted in time.
type Late struct {
	After time.Duration // the least time before another is worth making, if known
}

func (*Late) Error() string { return "the Limiter could not admit the request in time" }

// Admit waits for c's turn, and fills p. Its error is a *Late, also at the
// context's deadline, or else context.Canceled.
func (t *Table) Admit(ctx context.Context, r Rules, c Claim, p *Place) error {
	g, now := t.lock(r, c.Key)
	if r.Store == nil && g.open(now, c.Failures) {
		*p = Place{gate: g, number: g.send(now, c.Failures)}
		g.mu.Unlock()
		return nil
	}
	w := g.queue.join(c.Since, now.Add(c.Within), c.Failures)
	g.mu.Unlock()

	number, err := g.wait(ctx, c, w)
	if err == nil {
		*p = Place{gate: g, number: number, log: c.Log}
	}
	return err
}

// TryAdmit fills p if c can go at once, ahead of nobody. It does not ask the
// Store, so it never admits under a shared Rate.
func (t *Table) TryAdmit(r Rules, c Claim, p *Place) bool {
	if r.Store != nil && r.Rate > 0 {
		return false
	}
	g, now := t.lock(r, c.Key)
	defer g.mu.Unlock()
	if !g.open(now, c.Failures) {
		return false
	}
	*p = Place{gate: g, number: g.send(now, c.Failures), log: c.Log}
	return true
}

// Paused returns what is left of key's pause. A spent quota is one.
func (t *Table) Paused(key string) time.Duration {
	s, hash := t.locate(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gates[hash]; g != nil {
		return max(time.Until(g.pausedUntil()), 0)
	}
	return 0
}

// A Place is an admitted attempt. The methods of a zero Place do nothing.
type Place struct {
	gate   *gate
	number serial
	log    Log

	settled, released bool // guarded by the gate's lock
}

// An Answer is what came of an attempt.
type Answer struct {
	Status int // zero: there was no response
	Header http.Header
	After  time.Duration // the wait that it asks for, whatever its status
}

// Report tells the gate of the attempt's answer, at most once. Any pause is in
// force when it returns, in the Store too.
func (p *Place) Report(a Answer) {
	g := p.gate
	if g == nil {
		return
	}
	now := time.Now()
	quotas := hint.Quotas(a.Header, now)

	g.mu.Lock()
	p.settle(len(quotas) > 0)
	g.hear(now, p.number, a, quotas)
	news := g.booking.news(now, g.pause.until)
	g.queue.wakeHead()
	g.mu.Unlock()

	if news > 0 {
		g.sharePause(news, p.log)
	}
}

// Release gives the place back. It may be called again, from any goroutine, and
// before Report or without it.
func (p *Place) Release() {
	g := p.gate
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !p.released {
		p.released = true
		p.settle(false)
		g.places--
		g.queue.wakeHead()
	}
}

// settle ends the wait for the attempt's answer. If that gave no figures, the
// request has to be taken off those that are known.
func (p *Place) settle(hasFigures bool) {
	if p.settled {
		return
	}
	p.settled = true
	p.gate.pending--
	if !hasFigures {
		p.gate.quota.spend()
	}
}
