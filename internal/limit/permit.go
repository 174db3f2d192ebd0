package limit

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// A Permit lets one attempt be sent. Its methods may be called from any
// goroutine, and do nothing on nil.
type Permit struct {
	ctx    context.Context // the call's
	table  *Table
	gate   *gate
	number serial
	log    Log

	// It is released only once both are set, or the next request could leave
	// before the gate knows of this one's Retry-After.
	reported, ended atomic.Bool

	// These are guarded by the gate's lock.
	settled, released bool
	unwatch           func() bool // may be nil
}

// An Answer is what came of an attempt.
type Answer struct {
	Status int // zero: there was no response
	Header http.Header
	After  time.Duration // the wait that it asks for, whatever its status
}

// Report tells the gate of the attempt's answer, at most once. Any pause is in
// force when it returns, in the Store too.
func (p *Permit) Report(a Answer) {
	if p == nil {
		return
	}
	g, now := p.gate, time.Now()
	quotas := hint.Quotas(a.Header, now)

	g.mu.Lock()
	p.settle(len(quotas) > 0)
	g.record(now, p.number, a, quotas)
	news := g.reservation.news(now, g.pause.until)
	g.queue.wakeHead()
	g.mu.Unlock()

	if news > 0 {
		g.sharePause(news, p.log)
	}
	if g.maxPermits > 0 && p.ctx.Done() != nil && !p.ended.Load() {
		p.releaseOnCancel()
	}
	if p.reported.Store(true); p.ended.Load() {
		p.Release()
	}
}

// releaseOnCancel is for a caller that cancels, and may never close the body.
func (p *Permit) releaseOnCancel() {
	unwatch := context.AfterFunc(p.ctx, p.Release)
	p.gate.mu.Lock()
	p.unwatch = unwatch
	released := p.released
	p.gate.mu.Unlock()
	if released {
		unwatch()
	}
}

// End says that the attempt is over. The permit is released once it has both
// been reported and ended, in either order.
func (p *Permit) End() {
	if p == nil {
		return
	}
	if p.ended.Store(true); p.reported.Load() {
		p.Release()
	}
}

// Release gives the permit back now. It may be called again, and before Report
// or without it.
func (p *Permit) Release() {
	if p == nil {
		return
	}
	g := p.gate
	g.mu.Lock()
	if !p.released {
		p.released = true
		p.settle(false)
		g.permits--
		g.queue.wakeHead()
	}
	unwatch := p.unwatch
	g.mu.Unlock()
	if unwatch != nil {
		unwatch()
	}
}

// Paused returns what is left of the pause of p's key. A spent quota is one.
func (p *Permit) Paused() time.Duration {
	if p == nil {
		return 0
	}
	return p.table.paused(p.gate.hash) // after Release, the key may have a new gate
}

// settle ends the wait for the attempt's answer. If that stated no quota, the
// request has to be taken off those that are known.
func (p *Permit) settle(hasQuota bool) {
	if p.settled {
		return
	}
	p.settled = true
	p.gate.pending--
	if !hasQuota {
		p.gate.quota.spend()
	}
}
