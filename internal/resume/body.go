package resume

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/rebound/rebound/internal/fault"
)

// ErrComplete says that a break came after the last byte.
var ErrComplete = errors.New("the body is complete")

// A Resumer gets the rest of a Body.
type Resumer interface {
	// Resume deals with a break. It returns nil if reading can go on, after a
	// Join, and ErrComplete if nothing is missing. ctx ends when the Body is closed.
	Resume(ctx context.Context, cause error) error
}

// A Body is a response body that goes on from a new answer when it breaks.
type Body struct {
	Tracker
	resumer Resumer
	resp    *http.Response // the caller's
	latest  *http.Response // the answer being read, if that is another
	cause   error          // a break that is yet to be dealt with
	failed  error          // why one could not be

	// Close may come from another goroutine, so mu is held to change the rest.
	mu     sync.Mutex
	closed bool
	src    io.ReadCloser
	ctx    context.Context    // the call's, and from the first break a child of it
	cancel context.CancelFunc // of that child
}

// Start puts b in the place of the body of resp, for which Possible was true.
// mirrored says that the rest may come from another server.
func (b *Body) Start(ctx context.Context, resp *http.Response, mirrored bool, r Resumer) {
	b.init(resp, mirrored)
	b.ctx, b.resumer, b.resp, b.src = ctx, r, resp, resp.Body
	resp.Body = b
}

func (b *Body) Read(p []byte) (int, error) {
	for {
		if b.cause != nil {
			b.failed, b.cause = b.resume(b.cause), nil
		}
		if b.failed != nil {
			return 0, b.failed
		}
		n, err := b.read(b.src, p)
		switch err {
		case nil:
			return n, nil
		case io.EOF:
			b.copyTrailers()
			return n, io.EOF
		}
		b.broke()
		if b.cause = err; n > 0 {
			return n, nil // these bytes need not wait for the rest
		}
	}
}

// resume returns io.EOF only if the caller has the whole body.
func (b *Body) resume(cause error) error {
	if !b.cancelOnClose() {
		return http.ErrBodyReadAfterClose
	}
	err := b.resumer.Resume(b.ctx, cause)
	switch {
	case !b.open():
		return http.ErrBodyReadAfterClose
	case errors.Is(err, ErrComplete):
		return io.EOF
	}
	return fault.NotEOF(err)
}

// cancelOnClose makes Close end b.ctx, and reports whether b is still open.
func (b *Body) cancelOnClose() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cancel == nil && !b.closed {
		b.ctx, b.cancel = context.WithCancel(b.ctx)
	}
	return !b.closed
}

func (b *Body) open() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.closed
}

// Drop closes the answer that broke.
func (b *Body) Drop() { _ = b.src.Close() }

// Join makes resp the answer to read from, if it continues what was delivered.
// An error that does not match ErrMismatch is one more break.
func (b *Body) Join(resp *http.Response) error {
	if b.latest = resp; !b.switchTo(resp.Body) {
		return http.ErrBodyReadAfterClose
	}
	return b.join(resp, resp.Body)
}

// switchTo makes src the one to read and close, and reports whether b is still open.
func (b *Body) switchTo(src io.ReadCloser) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.src = src
	return !b.closed
}

// copyTrailers gives the caller's response those of the last answer.
func (b *Body) copyTrailers() {
	if b.latest == nil || len(b.latest.Trailer) == 0 {
		return
	}
	if b.resp.Trailer == nil {
		b.resp.Trailer = http.Header{}
	}
	maps.Copy(b.resp.Trailer, b.latest.Trailer)
}

// Close closes the answer being read, and ends any attempts to get another.
func (b *Body) Close() error {
	b.mu.Lock()
	b.closed = true
	src, cancel := b.src, b.cancel
	b.mu.Unlock()
	if cancel != nil {
		defer cancel()
	}
	return src.Close()
}
