package limit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	// A turn that nobody took lapses, since a pause may have begun meanwhile.
	turnKeeps = time.Second

	// The refusals of one burst each move a pause's end a little. The Store hears
	// only of moves larger than this.
	minNews = 100 * time.Millisecond

	// minStorePause keeps a Store that books nothing from being asked in a spin.
	minStorePause = 10 * time.Millisecond
)

// A booking is a gate's dealings with the Store. Its turn is for whoever is at
// the head when it comes, so a call that gives up wastes none.
type booking struct {
	store  Store
	health *storeHealth
	name   string
	burst  int

	asking bool
	turn   time.Time // zero if none is booked
	shared time.Time // the end of the last pause that the Store knows of
}

func newBooking(r Rules, key string, health *storeHealth) *booking {
	sum := sha256.Sum256([]byte(key))
	return &booking{store: r.Store, health: health, name: hex.EncodeToString(sum[:]), burst: max(r.Burst, 1)}
}

// book reports whether the head has a turn, or must do without the Store. If
// not, the Store is being asked, and its reply wakes the head.
func (g *gate) book(ctx context.Context, now time.Time) bool {
	b := g.booking
	switch {
	case b.asking:
		return false
	case now.Sub(b.turn) <= turnKeeps && !b.turn.Before(g.pause.until), !b.health.usable(now):
		return true
	}
	b.asking = true
	go g.take(ctx)
	return false
}

func (g *gate) take(ctx context.Context) {
	b := g.booking
	r := b.health.ask(ctx, func(ctx context.Context) (r reply) {
		r.wait, r.booked, r.err = b.store.Take(ctx, b.name, g.rate.every, b.burst)
		return r
	})

	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch {
	case r.err != nil:
	case r.booked:
		b.turn = later(now.Add(max(r.wait, 0)), g.rate.next())
	default:
		g.hold(now, max(r.wait, minStorePause))
		b.shared = g.pause.until
	}
	b.asking = false
	g.queue.wakeHead()
}

func (g *gate) sharePause(d time.Duration, log Log) {
	b := g.booking
	b.health.ask(context.Background(), func(ctx context.Context) reply {
		return reply{err: b.store.Pause(ctx, b.name, d)}
	})
	b.tell(log)
}

// The methods below do nothing on a nil booking.

func (b *booking) use() {
	if b != nil {
		b.turn = time.Time{}
	}
}

// news returns what is left of a pause, if the Store is now to be told of it.
func (b *booking) news(now, until time.Time) time.Duration {
	if b == nil || !until.After(now) || until.Sub(b.shared) < minNews || !b.health.usable(now) {
		return 0
	}
	b.shared = until
	return until.Sub(now)
}

func (b *booking) tell(log Log) {
	if b != nil {
		b.health.tell(log)
	}
}
