package limit

import (
	"context"
	"sync"
	"time"
)

// A Permit lets one attempt be sent. Its methods may be called from any goroutine.
// End, Release and Paused do nothing on nil.
type Permit struct {
	request
	mu        *sync.Mutex // its Table's
	gate      *gate
	route     *route
	ctx       context.Context // the call's
	log       Log
	host      string
	storeTime time.Duration // how much longer its call may wait for the Store

	// It is not released before its report, or the next request could leave before
	// the gate knows of this one's Retry-After.
	reported, ended, released bool
	unwatch                   func() bool // may be nil
}

// Report tells the gate of the attempt's answer, at most once. Any pause is in
// force when it returns, also in a Store that answers in time. It reports whether
// the answer is a refusal that the gate provoked, by sending too much.
func (p *Permit) Report(a Answer) (provoked bool) {
	g, began := p.gate, time.Now()
	now, report := instantOf(began), newReport(began, a)

	p.mu.Lock()
	provoked = p.settle(now, &report)
	if !p.ended && g.maxPermits > 0 && p.ctx.Done() != nil { // a caller that cancels may never close the body
		p.unwatch = context.AfterFunc(p.ctx, p.Release)
	}
	changes := g.changes(now, p.route)
	var unshared time.Duration
	if g.reservation.store != nil {
		unshared = g.reservation.unshared(now, max(g.pausedUntil, g.routes.allSpentUntil()))
	}
	p.mu.Unlock()

	if unshared > 0 {
		g.reservation.pause(p.ctx, unshared, p.storeTime)
		p.storeTime -= time.Since(began)
		g.reservation.health.tell(p.log)
	}
	p.tell(changes)
	return provoked
}

func (p *Permit) tell(changes []Change) {
	for _, c := range changes {
		c.Host = p.host
		p.log.LimitChanged(c)
	}
}

// End says that the attempt is over. The permit is released once it has both
// been reported and ended, in either order.
func (p *Permit) End() { p.end(false) }

// Release gives the permit back now. It may be called again, or without Report.
func (p *Permit) Release() { p.end(true) }

func (p *Permit) end(force bool) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended = true; force && !p.reported {
		p.settle(clock(), new(report))
	}
	p.advance()
}

// Paused returns what is left of the wait that the server has asked of p's route.
func (p *Permit) Paused() time.Duration {
	if p == nil {
		return 0
	}
	return p.until(p.gate.stated)
}

func (p *Permit) until(end func(*route) instant) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(end(p.route).sub(clock()), 0)
}

// settle ends the wait for the attempt's answer.
func (p *Permit) settle(now instant, a *report) (provoked bool) {
	if p.reported {
		return false
	}
	p.reported, provoked = true, p.gate.record(now, p.route, p.request, a)
	p.remember(now, a.Answer)
	p.advance()
	return provoked
}

// advance follows the report and the end, each of which may let another request go.
func (p *Permit) advance() {
	if p.reported && p.ended && !p.released {
		p.released = true
		if p.gate.permits--; p.unwatch != nil {
			p.unwatch()
		}
	}
	p.gate.queue.wakeHeads()
}

// reserved takes in the Store's reply to a Take.
func (p *Permit) reserved(got reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, g, r := clock(), p.gate, &p.gate.reservation
	switch {
	case got.err != nil:
	case got.reserved:
		r.at = max(now.add(max(got.wait, 0)), g.rate.next)
	default:
		g.hold(now, min(max(got.wait, minStorePause), MaxPause))
		r.shared = g.pausedUntil
	}
	r.took, r.asked = now.sub(r.asked), 0
	g.queue.wakeHeads()
}
