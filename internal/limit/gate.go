package limit

import (
	"container/list"
	"net/http"
	"sync"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// A serial numbers a gate's requests from 1, in the order in which they went.
// It tells an answer that is news from one to a request that was already out.
type serial int64

// A gate is the state of one key. It asks each rule when the next request may
// go, and tells each what was sent and what came back.
type gate struct {
	mu    *sync.Mutex // its shard's
	hash  uint64
	entry *list.Element

	queue     queue
	sent      serial
	lastSent  time.Time
	pending   int // requests with no answer yet
	places    int // and those whose body is still open
	maxPlaces int

	rate    rate
	pause   pause
	ramp    ramp
	quota   quota
	pace    pace
	booking *booking // nil without a Store

	// lag is how late the head's timer last fired. While the queue lasts the
	// rates make up for it, or they would never be reached in real time.
	lag time.Duration
}

func newGate(r Rules) *gate {
	return &gate{maxPlaces: r.MaxInFlight, rate: newRate(r.Rate, r.Burst)}
}

func (g *gate) busy(now time.Time) bool {
	return g.places > 0 || g.queue.head() != nil || g.pause.until.After(now)
}

func (g *gate) full() bool { return g.maxPlaces > 0 && g.places >= g.maxPlaces }

// open reports whether a request may go without joining the queue.
func (g *gate) open(now time.Time) bool {
	return g.queue.head() == nil && !g.full() && !g.rate.next().After(now) && !g.welcome(now).After(now)
}

// welcome returns when the server will take another request, by what is known now.
func (g *gate) welcome(now time.Time) time.Time {
	at := later(g.pause.until, g.pace.next)
	at = later(at, g.ramp.next(g.lastSent))
	return later(at, g.quota.next(now, g.lastSent, g.pending))
}

// earliest returns a time before which nothing can go, whatever answers come.
func (g *gate) earliest() time.Time {
	at := later(g.pause.until, g.rate.next())
	if g.booking != nil {
		at = later(at, g.booking.turn)
	}
	return at
}

// send counts a request that goes now.
func (g *gate) send(now time.Time) serial {
	due := now.Add(-g.lag)
	g.rate.send(due)
	g.pace.send(due, g.sent, g.pending, g.lastSent)
	g.ramp.send(now, g.sent)
	g.sent++
	g.lastSent = now
	g.pending++
	g.places++
	return g.sent
}

// hear learns from the answer to request n.
func (g *gate) hear(now time.Time, n serial, a Answer, quotas []hint.Quota) {
	if a.Status == 0 {
		return
	}
	wait, spent := g.quota.hear(now, quotas)
	limited := a.Status == http.StatusTooManyRequests
	switch {
	case a.After > 0 && (limited || a.Status == http.StatusServiceUnavailable || a.Status == http.StatusForbidden):
		wait = max(wait, a.After)
		g.ramp.refused(n, !spent && a.Status != http.StatusServiceUnavailable && wait >= longHint)
	case limited && wait == 0:
		wait = g.pause.unexplained(n, g.sent)
	case !limited && a.Status < http.StatusInternalServerError:
		g.pause.accepted(n)
		g.ramp.accepted(n, g.quota.known())
		g.pace.accepted(now, n, g.sent, g.pending)
	}
	if limited && !spent {
		g.pace.refused(now, n, g.sent, a.After > 0)
	}
	if wait > 0 {
		g.hold(now, wait)
	}
}

// hold pauses the gate for d, unless it is already paused for longer.
func (g *gate) hold(now time.Time, d time.Duration) {
	until := now.Add(min(d, MaxPause))
	if !until.After(g.pause.until) {
		return
	}
	g.pause.until = until
	g.ramp.paused(g.sent)
	g.pace.paused(until)
	g.queue.wakeDue(until)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
