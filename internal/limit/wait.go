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
	permit *Permit   // that it waits to be given
	ends   time.Time // when its call's time does
	asking time.Time // since when it has waited for the Store; zero if it does not

	timer *time.Timer   // made when it is first needed
	lag   time.Duration // how late that ended the last sleep
}

// run blocks until w, which is in the queue, is admitted or gives up.
func (w *wait) run(ctx context.Context) error {
	g := w.permit.gate
	defer func() { // also if the Log panics
		if w.timer != nil {
			w.timer.Stop()
		}
		if !w.admitted() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.queue.leave(&w.waiter)
		}
	}()
	for {
		w.tellOfStore()
		if w.canceled(ctx) {
			return context.Canceled
		}
		// One that may leave asks before it looks, or it could take the permit of
		// the very request that showed the host to be down.
		if w.claim.Leave != nil && w.claim.Leave(w.paused()) {
			return ErrLeft
		}
		again, err := w.look(ctx)
		if err != nil || w.admitted() {
			return err
		}
		w.sleep(ctx, again)
	}
}

// tellOfStore tells the Log of the Store's failure, or of another process's pause.
func (w *wait) tellOfStore() {
	g := w.permit.gate
	if g.reservation == nil {
		return
	}
	g.reservation.tell(w.claim.Log)
	g.mu.Lock()
	changes := g.changes(time.Now(), w.route)
	g.mu.Unlock()
	w.permit.tell(changes)
}

func (w *wait) admitted() bool { return w.permit.number > 0 }

func (w *wait) canceled(ctx context.Context) bool {
	select {
	case <-w.claim.Cancel:
		return true
	default:
		return errors.Is(ctx.Err(), context.Canceled)
	}
}

// paused returns how long the server is known to take nothing on w's route.
func (w *wait) paused() time.Duration {
	g := w.permit.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(time.Until(g.closedUntil(w.route)), 0)
}

// look admits w, or finds it late, or says when to look again.
func (w *wait) look(ctx context.Context) (again time.Time, err error) {
	g := w.permit.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	now, deadline := time.Now(), w.deadline
	again = deadline
	if g.queue.leads(&w.waiter) && ctx.Err() == nil {
		if w.lag > 0 {
			g.lag, g.lagged = min(w.lag, maxLag), now
		}
		at := w.readyAt(ctx, now)
		if !at.After(now) {
			w.permit.request = g.send(now, &w.waiter)
			g.reservation.use()
			g.queue.leave(&w.waiter)
			return now, nil
		}
		if g.lag = 0; !w.asking.IsZero() {
			deadline, again = w.ends, w.ends // a slow Store must not fail the call
		}
		if again = sooner(again, at); w.claim.Leave != nil {
			again = sooner(again, now.Add(lookGap))
		}
	}
	if earliest := later(g.earliest(&w.waiter), now); !earliest.Before(deadline) || ctx.Err() != nil {
		return now, &Late{After: earliest.Sub(now)}
	}
	return again, nil
}

// readyAt returns when w, which leads its lane, may go, unless something wakes it.
func (w *wait) readyAt(ctx context.Context, now time.Time) time.Time {
	g, p := w.permit.gate, w.permit
	if !w.asking.IsZero() {
		p.storeTime, w.asking = p.storeTime-min(now.Sub(w.asking), g.reservation.delay(now)), time.Time{}
	}
	if at := g.welcome(now, &w.waiter); at.After(now) {
		return at
	}
	if g.full() {
		return now.Add(span.Forever)
	}
	if !g.first(now, &w.waiter) {
		return now.Add(lookGap)
	}
	if r := g.reservation; r != nil && r.renew(ctx, now, g.pausedUntil, g.reserved) {
		// This counts from the question, so that the calls in line do not each wait anew.
		if givesUp := r.asked.Add(p.storeTime); givesUp.After(now) {
			w.asking = now
			return givesUp
		}
	}
	return g.earliest(&w.waiter)
}

// sleep returns at the given time, or sooner if there is something to look at.
func (w *wait) sleep(ctx context.Context, until time.Time) {
	var rings <-chan time.Time
	if d := time.Until(until); d < span.Forever/4 {
		if w.timer == nil {
			w.timer = time.NewTimer(d)
		} else {
			w.timer.Reset(d)
		}
		rings = w.timer.C
	}
	select {
	case <-rings:
	case <-w.woken:
	case <-ctx.Done():
	case <-w.claim.Cancel:
	}
	w.lag = time.Since(until)
}
