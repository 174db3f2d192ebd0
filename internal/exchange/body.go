package exchange

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
)

// An Ender is told that an exchange is over: perhaps more than once, and on any goroutine.
type Ender interface{ End() }

// A body is the response body as the caller reads it. The exchange ends with it.
type body struct {
	src      io.ReadCloser // Base's; nil if the response has none to read
	timeouts *timeouts
	upload   *upload // may be nil
	ender    Ender   // may be nil
	err      error   // what ended the reading of src
	closed   atomic.Bool
}

// Read reads under the stall timeout.
func (b *body) Read(p []byte) (int, error) {
	return b.read(p, b.timeouts.stall().Duration, b.timeouts.stall())
}

// read fails with late if it is blocked for longer than within.
func (b *body) read(p []byte, within time.Duration, late *budget.Limit) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	t := b.timeouts
	now := t.Now()
	t.Arm(now, watchdog.Deadline{At: span.Add(now, within), Err: late})
	n, err := b.src.Read(p)
	timeout := t.Disarm()
	switch {
	case err == nil:
		return n, nil
	case timeout != nil:
		err = timeout
	case b.closed.Load():
		err = http.ErrBodyReadAfterClose
	case err != io.EOF:
		if ended := t.budget.Ended(); ended != nil {
			err = t.budget.WithCause(ended)
		}
	}
	switch b.err = err; {
	case err != io.EOF:
		b.release()
		_ = b.Close() // from Go 1.27 nothing else frees its connection, not even a cancellation
	case b.upload.finished():
		b.release()
	default: // a server can finish its answer while it is still reading the request
		b.end()
	}
	return n, err
}

// Close closes Base's body, once.
func (b *body) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	defer b.release()
	return b.src.Close()
}

// release frees the exchange's timer, context and request body.
func (b *body) release() {
	b.timeouts.Stop()
	b.upload.stop()
	b.end()
}

func (b *body) end() {
	if b.ender != nil {
		b.ender.End()
	}
}

// budgetedBody reads before RoundTrip has returned, so the budget applies too.
type budgetedBody struct{ *body }

func (b budgetedBody) Read(p []byte) (int, error) {
	if left := b.timeouts.budgetLeft(); left < b.timeouts.stall().Duration {
		return b.read(p, left, b.timeouts.budget.Limit())
	}
	return b.body.Read(p)
}
