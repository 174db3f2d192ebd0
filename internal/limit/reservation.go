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
// whoever is at the head by then, so a call that gives up wastes none. Its zero
// value has no Store, and holds nothing.
type reservation struct {
	store  Store
	health *storeHealth
	name   string
	every  time.Duration
	burst  int

	asked  instant       // when the Take that is under way began; zero if none is
	took   time.Duration // how long the last one did
	at     instant       // zero if none is held
	shared instant       // the end of the last pause that the Store knows of
}

func newReservation(r Rules, key string, health *storeHealth) reservation {
	sum := sha256.Sum256([]byte(key))
	return reservation{
		store: r.Store, health: health, name: hex.EncodeToString(sum[:]),
		every: newRate(r.Rate, r.Burst).every, burst: max(r.Burst, 1),
	}
}

func (r *reservation) usable(now instant) bool { return r.store != nil && r.health.usable(now) }

// renew asks the Store for a reservation, unless it is resting, or one is held that no
// pause has overtaken. It reports whether a reply is awaited, which goes to done.
func (r *reservation) renew(ctx context.Context, now, pausedUntil instant, done func(reply)) bool {
	held := now.sub(r.at) <= reservationKeeps && r.at >= pausedUntil
	if r.asked == 0 && !held && r.usable(now) {
		r.asked = now
		go func() { done(r.take(ctx)) }()
	}
	return r.asked > 0
}

// delay returns how long the Store takes, by the Take that is under way or the last.
func (r *reservation) delay(now instant) time.Duration {
	if r.asked == 0 {
		return r.took
	}
	return now.sub(r.asked)
}

func (r *reservation) take(ctx context.Context) reply {
	return r.health.ask(ctx, func(ctx context.Context) reply {
		wait, reserved, err := r.store.Take(ctx, r.name, r.every, r.burst)
		return reply{wait, reserved, err}
	})
}

// pause tells the Store of a pause, and waits at most so long for its reply.
func (r *reservation) pause(ctx context.Context, d, timeout time.Duration) {
	ctx, done := context.WithTimeout(ctx, timeout)
	go func() {
		defer done()
		r.health.ask(ctx, func(ctx context.Context) reply { return reply{err: r.store.Pause(ctx, r.name, d)} })
	}()
	<-ctx.Done()
}

// charge pays afterwards for a request that could not wait for the Store, so that
// the shared Rate holds on average.
func (r *reservation) charge(ctx context.Context, now instant) {
	if r.every > 0 && r.usable(now) {
		go r.take(ctx)
	}
}

// unshared returns what is left of a pause, if the Store is now to be told of it.
func (r *reservation) unshared(now, until instant) time.Duration {
	if until <= now || until.sub(r.shared) < minNews || !r.usable(now) {
		return 0
	}
	r.shared = until
	return until.sub(now)
}
