// Package budget keeps a call's time, and knows whether its caller still waits.
package budget

import (
	"context"
	"errors"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/span"
)

// A Budget is one call's time: its own limit, and its caller's deadline. Any
// goroutine may use it, except while Excuse is being called.
type Budget struct {
	ctx     context.Context
	cancel  <-chan struct{}
	limit   *Limit
	start   time.Time
	excused time.Duration
}

// New starts a Budget now. cancel is a request's Cancel, and may be nil.
func New(ctx context.Context, cancel <-chan struct{}, limit *Limit) Budget {
	return Budget{ctx: ctx, cancel: cancel, limit: limit, start: time.Now()}
}

type afterQueueKey struct{}

// AfterQueue returns a context for calls whose limit starts only once a Limiter
// has admitted them. It is for the command, whose batches queue up their own calls.
func AfterQueue(ctx context.Context) context.Context {
	return context.WithValue(ctx, afterQueueKey{}, true)
}

// SparesQueue reports whether a wait for a Limiter's permit is to be excused.
func (b *Budget) SparesQueue(firstAttempt bool) bool {
	return b.limit.Elastic || firstAttempt && b.ctx.Value(afterQueueKey{}) != nil
}

// Context returns the caller's context.
func (b *Budget) Context() context.Context { return b.ctx }

// Cancel returns the channel that was given to New.
func (b *Budget) Cancel() <-chan struct{} { return b.cancel }

// Limit returns the call's own limit, which is also the error for passing it.
func (b *Budget) Limit() *Limit { return b.limit }

// Start returns when the call began.
func (b *Budget) Start() time.Time { return b.start }

// Now returns the time, more cheaply than time.Now: it reads only the monotonic
// clock, and takes the wall clock to have kept step with that since Start.
func (b *Budget) Now() time.Time { return b.start.Add(time.Since(b.start)) }

// Excuse keeps d, which has passed or is about to, from counting against the limit.
func (b *Budget) Excuse(d time.Duration) { b.excused += d }

// Left returns what remains of the call's own limit.
func (b *Budget) Left(now time.Time) time.Duration {
	if b.limit.Duration == span.Forever {
		return span.Forever
	}
	return span.Add(b.limit.Duration, b.excused) - now.Sub(b.start)
}

// UntilDeadline returns the time to the caller's deadline.
func (b *Budget) UntilDeadline(now time.Time) time.Duration {
	if deadline, ok := b.ctx.Deadline(); ok {
		return deadline.Sub(now)
	}
	return span.Forever
}

// TimeLeft returns the lesser of Left and UntilDeadline.
func (b *Budget) TimeLeft(now time.Time) time.Duration {
	return min(b.Left(now), b.UntilDeadline(now))
}

// Sleep waits for d, or until the caller stops waiting.
func (b *Budget) Sleep(d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-b.ctx.Done():
	case <-b.cancel:
	}
}

// Ended returns the context's error once the caller has stopped waiting. It
// does not rely on ctx.Err alone, which can lag behind a dialer's copy of the
// deadline, and behind the Request.Cancel that Client.Timeout closes.
func (b *Budget) Ended() error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := b.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	select {
	case <-b.cancel:
		return context.Canceled
	default:
		return nil
	}
}

// WithCause makes the error from Ended match the context's cause too.
func (b *Budget) WithCause(ended error) error {
	if errors.Is(ended, context.DeadlineExceeded) {
		// The cause is set when the context's own timer fires, a moment from now at most.
		timer := time.NewTimer(100 * time.Millisecond)
		defer timer.Stop()
		select {
		case <-b.ctx.Done():
		case <-timer.C:
		}
	}
	if cause := context.Cause(b.ctx); cause != nil && cause != ended { //nolint:errorlint // identity is meant
		return fault.WithCause(ended, cause)
	}
	return ended
}
