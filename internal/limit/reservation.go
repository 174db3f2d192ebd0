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
	every  time.Duration
	burst  int

	asked  time.Time     // when the Take that is under way began; zero if none is
	took   time.Duration // how long the last one did
	at     time.Time     // zero if none is held
	shared time.Time     // the end of the last pause that the Store knows of
}

func newReservation(r Rules, key string, health *storeHealth) *reservation {
	sum := sha256.Sum256([]byte(key))
	return &reservation{
		store: r.Store, health: health, name: hex.EncodeToString(sum[:]),
		every: newRate(r.Rate, r.Burst).every, burst: max(r.Burst, 1),
	}
}

// held reports whether there is a reservation that a pause has not overtaken.
func (r *reservation) held(now, pausedUntil time.Time) bool {
	return now.Sub(r.at) <= reservationKeeps && !r.at.Before(pausedUntil)
}

// renew asks the Store for a reservation, unless one is held or the Store is
// resting. It reports whether a reply is awaited, which goes to done.
func (r *reservation) renew(ctx context.Context, now, pausedUntil time.Time, done func(reply)) bool {
	if r.asked.IsZero() && !r.held(now, pausedUntil) && r.health.usable(now) {
		r.asked = now
		go func() { done(r.take(ctx)) }()
	}
	return !r.asked.IsZero()
}

// delay returns how long the Store takes, by the Take that is under way or the last.
func (r *reservation) delay(now time.Time) time.Duration {
	if r.asked.IsZero() {
		return r.took
	}
	return now.Sub(r.asked)
}

func (r *reservation) take(ctx context.Context) reply {
	return r.health.ask(ctx, func(ctx context.Context) reply {
		wait, reserved, err := r.store.Take(ctx, r.name, r.every, r.burst)
		return reply{wait, reserved, err}
	})
}

// pause tells the Store of a pause, and waits at most so long for its reply.
func (r *reservation) pause(ctx context.Context, d, timeout time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.health.ask(ctx, func(ctx context.Context) reply { return reply{err: r.store.Pause(ctx, r.name, d)} })
	}()
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// The methods below do nothing on a nil reservation.

func (r *reservation) next() time.Time {
	if r == nil {
		return time.Time{}
	}
	return r.at
}

func (r *reservation) use() {
	if r != nil {
		r.at = time.Time{}
	}
}

// charge pays afterwards for a request that could not wait for the Store, so that
// the shared Rate holds on average.
func (r *reservation) charge(ctx context.Context, now time.Time) {
	if r != nil && r.every > 0 && r.health.usable(now) {
		go r.take(ctx)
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
