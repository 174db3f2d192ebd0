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

// A flow is what a gate has sent so far.
type flow struct {
	sent     serial
	lastSent time.Time
	pending  int // requests with no answer yet
}

// A gate is the state of one key. It asks each rule when the next request may
// go, and tells each what was sent and what came back.
type gate struct {
	mu    *sync.Mutex // its shard's
	hash  uint64
	entry *list.Element

	flow
	queue      queue
	permits    int // requests whose answer has not been read to its end
	maxPermits int

	rate        rate
	pause       pause
	ramp        ramp
	window      window
	quota       quota
	pace        pace
	reservation *reservation // nil without a Store

	// How late the head's timer last fired, and when. The requests that follow at
	// once make up for it, or no high rate would be reached in real time.
	lag    time.Duration
	lagged time.Time
}

func newGate(r Rules) *gate {
	return &gate{maxPermits: r.MaxInFlight, rate: newRate(r.Rate, r.Burst)}
}

// busy reports whether the gate must not be forgotten. Without MaxInFlight an
// open body does not count, or each one that a caller leaks would pin a key.
func (g *gate) busy(now time.Time) bool {
	return g.pending > 0 || g.maxPermits > 0 && g.permits > 0 || g.queue.head() != nil || g.pausedUntil().After(now)
}

func (g *gate) pausedUntil() time.Time { return later(g.pause.until, g.quota.spentUntil()) }

func (g *gate) full() bool { return g.maxPermits > 0 && g.permits >= g.maxPermits }

// open reports whether a request may go without joining the queue.
func (g *gate) open(now time.Time, failures int) bool {
	return g.queue.head() == nil && !g.full() && !g.rate.next().After(now) && !g.welcome(now, failures).After(now)
}

// welcome returns when the server will take another request, by what is known
// now, from a call that has failed so many times.
func (g *gate) welcome(now time.Time, failures int) time.Time {
	at := later(g.pause.until, g.pace.next(failures))
	at = later(at, g.ramp.next(g.flow))
	at = later(at, g.window.next(g.flow))
	return later(at, g.quota.next(now, g.flow))
}

// earliest returns a time before which nothing can go, whatever answers come.
func (g *gate) earliest() time.Time {
	at := later(g.pausedUntil(), g.rate.next())
	if g.reservation != nil {
		at = later(at, g.reservation.at)
	}
	return at
}

// send counts a request that goes now.
func (g *gate) send(now time.Time, failures int) serial {
	if g.window.atEdge(g.flow) {
		g.ramp = ramp{step: atEdge, after: g.sent}
	}
	if opensKnown := g.window.send(now, g.flow); opensKnown {
		g.pace = pace{} // spreading a window's requests out would only end a job later
	}
	if g.lag > 0 && now.Sub(g.lagged) > maxLag {
		g.lag = 0
	}
	due := now.Add(-g.lag)
	g.rate.send(due)
	g.pace.send(due, g.flow, failures)
	g.ramp.send(now)
	g.sent++
	g.lastSent = now
	g.pending++
	g.permits++
	return g.sent
}

// record takes in the answer to request n.
func (g *gate) record(now time.Time, n serial, a Answer, quotas []hint.Quota) {
	if a.Status == 0 {
		return
	}
	tooMany := a.Status == http.StatusTooManyRequests
	refused := tooMany || a.Status == http.StatusForbidden && a.After > 0
	wait, spent := g.quota.record(now, quotas, g.sent)
	if refused || a.Status == http.StatusServiceUnavailable {
		wait = max(wait, a.After)
	}

	switch {
	case refused:
		if wait == 0 {
			wait = g.pause.unexplained(n, g.sent)
		}
		if spent {
			g.quota.overdrawn(n, g.sent)
			break
		}
		g.window.refuse(now, n, a.After)
		if tooMany {
			g.pace.refused(now, n, g.flow, a.After)
		}
	case a.Status < http.StatusInternalServerError:
		if spent {
			g.quota.metExactly()
		}
		g.pause.accepted()
		g.ramp.accepted(n, g.quota.known())
		g.pace.accepted(n, g.flow)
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
	g.pace.paused(later(now, g.pause.until), until)
	g.pause.until = until
	g.ramp = ramp{step: afterPause, after: g.sent}
	g.window.closed = true
	g.queue.wakeDue(until)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
