package limit

import (
	"context"
	"errors"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// lookGap is how often the head of a lane looks at what cannot wake it: its host's
// health, and the quota of a lane that is ahead of it.
const lookGap = 250 * time.Millisecond

// A Claim is an attempt that wants to be sent.
type Claim struct {
	Key      string          // may be a secret, so only hashes of it are kept
	Host     string          // of its URL, for a Change
	Path     string          // of its URL
	Since    time.Time       // when its call began: the oldest goes first
	Within   time.Duration   // the time that its call has left; span.Forever if there is no limit
	Previous *Permit         // of its call's last attempt; may be nil
	Cancel   <-chan struct{} // may be nil
	Log      Log

	// Leave reports whether its call would rather choose a host again, now that
	// this one is paused for so long, or not at all. It is nil if there is no choice.
	Leave func(paused time.Duration) bool
}

// ErrLeft is the error of a Claim whose Leave said yes.
var ErrLeft = errors.New("the call left the Limiter's queue")

// Late is the error of a Claim that cannot be admitted in time.
type Late struct {
	After time.Duration // the least time before another is worth making, if known
}

func (*Late) Error() string { return "the Limiter could not admit the request in time" }

// A wait is one Claim's time in a gate's queue. Only the head of each lane watches
// the controllers; the others sleep until their deadline.
type wait struct {
	waiter
	claim  Claim
	permit *Permit       // that it waits to be given
	ends   instant       // when its call's time does
	asking instant       // since when it has waited for the Store; zero if it does not
	lag    time.Duration // how late its last sleep ended
}

// run blocks until w, which is in the queue, is admitted or gives up.
func (w *wait) run(ctx context.Context) error {
	p := w.permit
	defer func() { // also if the Log panics
		if p.number == 0 {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.gate.queue.leave(&w.waiter)
		}
	}()
	for !errors.Is(ctx.Err(), context.Canceled) {
		w.tellOfStore()
		// One that may leave asks before it looks, or it could take the permit of
		// the very request that showed the host to be down.
		if w.claim.Leave != nil && w.claim.Leave(p.until(p.gate.closedUntil)) {
			return ErrLeft
		}
		again, err := w.look(ctx)
		if err != nil || p.number > 0 {
			return err
		}
		select {
		case <-alarm(again):
		case <-w.woken:
		case <-ctx.Done():
		case <-w.claim.Cancel:
			return context.Canceled
		}
		w.lag = clock().sub(again)
	}
	return context.Canceled
}

// alarm sets no timer for a time that stands for never, so that testing/synctest
// reports a deadlock rather than leap there.
func alarm(at instant) <-chan time.Time {
	if d := at.sub(clock()); d < span.Forever/4 {
		return time.After(d)
	}
	return nil
}

// tellOfStore tells the Log of the Store's failure, or of another process's pause.
func (w *wait) tellOfStore() {
	if p, r := w.permit, &w.permit.gate.reservation; r.store != nil {
		r.health.tell(p.log)
		p.mu.Lock()
		changes := p.gate.changes(clock(), w.route)
		p.mu.Unlock()
		p.tell(changes)
	}
}

// look admits w, or finds it late, or says when to look again.
func (w *wait) look(ctx context.Context) (again instant, err error) {
	p, g := w.permit, w.permit.gate
	p.mu.Lock()
	defer p.mu.Unlock()
	now, deadline, again := clock(), w.deadline, never
	if w.leads() && ctx.Err() == nil {
		if w.lag > 0 {
			g.lag, g.lagged = min(w.lag, maxLag), now
		}
		if again = w.readyAt(ctx, now); again <= now {
			p.request, g.reservation.at = g.send(now, &w.waiter), 0
			g.queue.leave(&w.waiter)
			return now, nil
		}
		if g.lag = 0; w.asking > 0 {
			deadline = w.ends // a slow Store must not fail the call
		}
		if w.claim.Leave != nil {
			again = min(again, now.add(lookGap))
		}
	}
	if earliest := max(g.earliest(&w.waiter), now); earliest >= deadline || ctx.Err() != nil {
		return now, &Late{After: earliest.sub(now)}
	}
	return min(again, deadline), nil
}

// readyAt returns when w, which leads its lane, may go, unless something wakes it.
func (w *wait) readyAt(ctx context.Context, now instant) instant {
	p, g := w.permit, w.permit.gate
	if w.asking > 0 {
		p.storeTime, w.asking = p.storeTime-min(now.sub(w.asking), g.reservation.delay(now)), 0
	}
	switch at := g.welcome(now, &w.waiter); {
	case at > now:
		return at
	case g.full():
		return never
	case !g.first(now, &w.waiter):
		return now.add(lookGap)
	}
	if r := &g.reservation; r.renew(ctx, now, g.pausedUntil, p.reserved) {
		// This counts from the question, so that the calls in line do not each wait anew.
		if givesUp := r.asked.add(p.storeTime); givesUp > now {
			w.asking = now
			return givesUp
		}
	}
	return g.earliest(&w.waiter)
}
