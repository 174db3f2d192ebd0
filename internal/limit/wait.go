package limit

import (
	"context"
	"errors"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// maxLag is the most lateness that the rates make up for. It covers a coarse
// clock or a busy scheduler, but lets no burst follow a frozen process.
const maxLag = 20 * time.Millisecond

// wait blocks until w, which is in the queue, is admitted or gives up. Only the
// head watches the rules; the others sleep until their deadline.
func (g *gate) wait(ctx context.Context, c Claim, w *waiter) (n serial, err error) {
	defer func() {
		if n == 0 { // also if the Log panics
			g.mu.Lock()
			defer g.mu.Unlock()
			g.queue.leave(w)
		}
	}()
	var alarm alarm
	defer alarm.stop()
	for {
		g.reservation.tell(c.Log)
		if canceled(ctx, c.Cancel) {
			return 0, context.Canceled
		}
		var again time.Time
		if n, again, err = g.look(ctx, w, alarm.lag); n > 0 || err != nil {
			return n, err
		}
		alarm.sleep(ctx, c.Cancel, w, again)
	}
}

func canceled(ctx context.Context, cancel <-chan struct{}) bool {
	select {
	case <-cancel:
		return true
	default:
		return errors.Is(ctx.Err(), context.Canceled)
	}
}

// look admits w, or refuses it, or returns when it should look again.
func (g *gate) look(ctx context.Context, w *waiter, lag time.Duration) (n serial, again time.Time, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	again = w.deadline
	if g.queue.head() == w && !g.full() && ctx.Err() == nil {
		if lag > 0 {
			g.lag, g.lagged = min(lag, maxLag), now
		}
		switch at, known := g.readyAt(ctx, now, w.failures); {
		case known && !at.After(now):
			n = g.send(now, w.failures)
			g.reservation.use()
			g.queue.leave(w)
			return n, time.Time{}, nil
		case known && at.Before(again):
			again = at
		}
		g.lag = 0
	}
	if earliest := later(g.earliest(), now); !earliest.Before(w.deadline) || ctx.Err() != nil {
		return 0, time.Time{}, &Late{After: earliest.Sub(now)}
	}
	return 0, again, nil
}

// readyAt returns when the head may go. That is unknown while the Store is asked.
func (g *gate) readyAt(ctx context.Context, now time.Time, failures int) (at time.Time, known bool) {
	if at := g.welcome(now, failures); at.After(now) {
		return at, true
	}
	if g.reservation != nil && !g.reserve(ctx, now) {
		return time.Time{}, false
	}
	return g.earliest(), true
}

// An alarm is a waiter's timer, made when it is first needed.
type alarm struct {
	timer *time.Timer
	lag   time.Duration // how late it ended the last sleep
}

// sleep returns at the given time, or sooner if there is something to look at.
func (a *alarm) sleep(ctx context.Context, cancel <-chan struct{}, w *waiter, until time.Time) {
	var rings <-chan time.Time
	if d := time.Until(until); d < span.Forever/2 {
		if a.timer == nil {
			a.timer = time.NewTimer(d)
		} else {
			a.timer.Reset(d)
		}
		rings = a.timer.C
	}
	select {
	case <-rings:
	case <-w.woken:
	case <-ctx.Done():
	case <-cancel:
	}
	a.lag = time.Since(until)
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
