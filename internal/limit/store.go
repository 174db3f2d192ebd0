package limit

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// storeTimeout is all that a Store in trouble can add to a call.
	storeTimeout = time.Second

	// storeRest keeps that cost to a tenth of the time, while the trouble lasts.
	storeRest = 10 * time.Second
)

// A Store shares a Rate and pauses among processes.
type Store interface {
	// Take reserves key's next permit, and returns the time until it. During a pause
	// it reserves nothing, and returns what is left of the pause.
	Take(ctx context.Context, key string, every time.Duration, burst int) (wait time.Duration, reserved bool, err error)
	// Pause holds key's requests for d, unless they are already held for longer.
	Pause(ctx context.Context, key string, d time.Duration) error
}

// A Log is told, on a caller's goroutine and under no lock, of each spell of
// Store failure and of each Change.
type Log interface {
	StoreFailed(error)
	LimitChanged(Change)
}

// storeHealth is whether a Table's Store is worth asking.
type storeHealth struct {
	mu     sync.Mutex
	retry  instant // zero unless it is failing
	untold error   // what began the spell, until a Log has heard it
}

// usable reports whether to ask the Store. Of one that is failing, only one
// caller after each rest hears yes.
func (h *storeHealth) usable(now instant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	rested := now >= h.retry
	if rested && h.retry > 0 {
		h.retry = now.add(storeRest)
	}
	return rested
}

func (h *storeHealth) record(now instant, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.retry = 0
		return
	}
	if h.retry == 0 {
		h.untold = err
	}
	h.retry = now.add(storeRest)
}

func (h *storeHealth) tell(log Log) {
	h.mu.Lock()
	err := h.untold
	h.untold = nil
	h.mu.Unlock()
	if err != nil {
		log.StoreFailed(err)
	}
}

// A reply is what a Store's method returned.
type reply struct {
	wait     time.Duration
	reserved bool
	err      error
}

// ask calls the Store on a goroutine, since it may ignore its context, and
// records how that went. No caller can cut it short: if all were in a hurry, a
// frozen Store would never be found out.
func (h *storeHealth) ask(ctx context.Context, call func(context.Context) reply) (r reply) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	done := make(chan reply, 1)
	go func() {
		defer func() {
			if v := recover(); v != nil { // nobody else could, on this goroutine
				done <- reply{err: fmt.Errorf("the Store panicked: %v", v)}
			}
		}()
		done <- call(ctx)
	}()
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = fmt.Errorf("the Store took over %v: %w", storeTimeout, ctx.Err())
	}
	h.record(clock(), r.err)
	return r
}
