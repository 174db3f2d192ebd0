package limit

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"
)

// A Claim is an attempt that wants to be sent.
type Claim struct {
	Key      string          // may be a secret, so only hashes of it are kept
	Host     string          // of its URL, for a Change
	Path     string          // of its URL
	Since    time.Time       // when its call began: the oldest goes first
	Within   time.Duration   // the time that its call has left; span.Forever if there is no limit
	Previous *Permit         // of its call's last attempt; may be nil
	Cancel   <-chan struct{} // may be nil
	Log      Log             // may be nil

	// Leave reports whether its call would rather choose a host again, now that
	// this one is paused for so long, or not at all. It is nil if there is no choice.
	Leave func(paused time.Duration) bool
}

// A Permit lets one attempt be sent. Its methods may be called from any
// goroutine, and do nothing on nil.
type Permit struct {
	request
	ctx       context.Context // the call's
	gate      *gate
	log       Log
	host      string
	storeTime time.Duration // how much longer its call may wait for the Store

	// It is released only once both are set, or the next request could leave
	// before the gate knows of this one's Retry-After.
	reported, ended atomic.Bool

	// These are guarded by the gate's lock.
	settled, released bool
	unwatch           func() bool // may be nil
}

// newPermit returns c's Permit, which is yet to be given its request.
func newPermit(ctx context.Context, g *gate, c *Claim) *Permit {
	p := &Permit{ctx: ctx, gate: g, log: c.Log, host: c.Host, storeTime: c.Within / 4}
	if c.Previous != nil {
		p.storeTime = c.Previous.storeTime
	}
	return p
}

// historyAt returns how g's server has treated p's call, p's own answer included.
func (p *Permit) historyAt(g *gate) history {
	if p == nil || p.gate != g {
		return history{}
	}
	return p.history
}

// Report tells the gate of the attempt's answer, at most once. Any pause is in
// force when it returns, also in a Store that answers in time. It reports whether
// the answer is a refusal that the gate provoked, by sending too much.
func (p *Permit) Report(a Answer) (provoked bool) {
	if p == nil {
		return false
	}
	g, now := p.gate, time.Now()
	report := newReport(now, a)

	g.mu.Lock()
	provoked = p.settle(now, report)
	g.queue.wakeHeads()
	changes := g.changes(now, p.route)
	var unshared time.Duration
	if g.reservation != nil {
		unshared = g.reservation.news(now, later(g.pausedUntil, g.routes.allSpentUntil()))
	}
	g.mu.Unlock()

	if unshared > 0 {
		g.reservation.pause(p.ctx, unshared, p.storeTime)
		p.storeTime -= time.Since(now)
		g.reservation.tell(p.log)
	}
	if g.maxPermits > 0 && p.ctx.Done() != nil && !p.ended.Load() {
		p.releaseOnCancel()
	}
	if p.reported.Store(true); p.ended.Load() {
		p.Release()
	}
	p.tell(changes)
	return provoked
}

func (p *Permit) tell(changes []Change) {
	for _, c := range changes {
		if c.Host = p.host; p.log != nil {
			p.log.LimitChanged(c)
		}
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

// Release gives the permit back now. It may be called again, or without Report.
func (p *Permit) Release() {
	if p == nil {
		return
	}
	g := p.gate
	g.mu.Lock()
	if !p.released {
		p.released = true
		g.permits--
	}
	if !p.settled {
		p.settle(time.Now(), report{})
	}
	g.queue.wakeHeads()
	unwatch := p.unwatch
	g.mu.Unlock()
	if unwatch != nil {
		unwatch()
	}
}

// Paused returns what is left of the wait that the server has asked of p's route.
func (p *Permit) Paused() time.Duration {
	if p == nil {
		return 0
	}
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	return max(time.Until(p.gate.stated(p.route)), 0)
}

// settle ends the wait for the attempt's answer.
func (p *Permit) settle(now time.Time, r report) (provoked bool) {
	if p.settled {
		return false
	}
	p.settled, provoked = true, p.gate.record(now, p.request, r)
	if p.attempts++; r.Verdict == Refused {
		p.refusals, p.refused, p.beside = p.refusals+1, now, p.inFlight-1
		p.firstRefused = cmp.Or(p.firstRefused, p.number)
	}
	return provoked
}
