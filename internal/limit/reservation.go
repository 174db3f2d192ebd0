package limit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	// A reservation that nobody used lapses, since a pause may have begun meanwhile.
	reservationKeeps = time.Second

	// The refusals of one burst each move a pause's end a little. The Store hears
	// only of moves larger than this.
	minNews = 100 * time.Millisecond

	// minStorePause keeps a Store that reserves nothing from being asked in a spin.
	minStorePause = 10 * time.Millisecond
)

// A reservation is a gate's next time to send, as the Store grants it. It is for
// whoever is at the head by then, so a call that gives up wastes none.
type reservation struct {
	store  Store
	health *storeHealth
	name   string
	burst  int

	asking bool
	at     time.Time // zero if none is held
	shared time.Time // the end of the last pause that the Store knows of
}

func newReservation(r Rules, key string, health *storeHealth) *reservation {
	sum := sha256.Sum256([]byte(key))
	return &reservation{store: r.Store, health: health, name: hex.EncodeToString(sum[:]), burst: max(r.Burst, 1)}
}

// reserve reports whether the head has a reservation, or must do without the
// Store. If not, the Store is being asked, and its reply wakes the head.
func (g *gate) reserve(ctx context.Context, now time.Time) bool {
	r := g.reservation
	switch {
	case r.asking:
		return false
	case now.Sub(r.at) <= reservationKeeps && !r.at.Before(g.pause.until), !r.health.usable(now):
		return true
	}
	r.asking = true
	go g.take(ctx)
	return false
}

func (g *gate) take(ctx context.Context) {
	r := g.reservation
	got := r.health.ask(ctx, func(ctx context.Context) reply {
		wait, reserved, err := r.store.Take(ctx, r.name, g.rate.every, r.burst)
		return reply{wait, reserved, err}
	})

	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch {
	case got.err != nil:
	case got.reserved:
		r.at = later(now.Add(max(got.wait, 0)), g.rate.next())
	default:
		g.hold(now, max(got.wait, minStorePause))
		r.shared = g.pause.until
	}
	r.asking = false
	g.queue.wakeHead()
}

func (g *gate) sharePause(d time.Duration, log Log) {
	r := g.reservation
	r.health.ask(context.Background(), func(ctx context.Context) reply {
		return reply{err: r.store.Pause(ctx, r.name, d)}
	})
	r.tell(log)
}

// The methods below do nothing on a nil reservation.

func (r *reservation) use() {
	if r != nil {
		r.at = time.Time{}
	}
}

// news returns what is left of a pause, if the Store is now to be told of it.
func (r *reservation) news(now, until time.Time) time.Duration {
	if r == nil || !until.After(now) || until.Sub(r.shared) < minNews || !r.health.usable(now) {
		return 0
	}
	r.shared = until
	return until.Sub(now)
}

func (r *reservation) tell(log Log) {
	if r != nil {
		r.health.tell(log)
	}
}
