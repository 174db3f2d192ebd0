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
	// Context returns that of the call.
	Context() context.Context
	// Resume deals with a break. It returns nil if reading can go on, after a
	// Join, and ErrComplete if nothing is missing. ctx ends when the Body is closed.
	Resume(ctx context.Context, cause error) error
}

// A Body is a response body that goes on from a new answer when it breaks.
type Body struct {
	Tracker
	resumer Resumer
	resp    *http.Response // the caller's

	// Close may come from another goroutine, so mu is held to change the rest.
	mu       sync.Mutex
	closed   bool
	src      io.ReadCloser
	recovery *recovery // nil until the first break, since most bodies have none
}

// A recovery is how a Body is getting over its breaks.
type recovery struct {
	ctx    context.Context // a child of the call's
	cancel context.CancelFunc
	latest *http.Response // the answer being read; nil while that is the first
	cause  error          // a break that is yet to be dealt with
	failed error          // why one could not be
}

// Start puts b in the place of the body of resp, for which Possible was true.
// mirrored says that the rest may come from another server.
func (b *Body) Start(resp *http.Response, mirrored bool, r Resumer) {
	b.init(resp, mirrored)
	b.resumer, b.resp, b.src = r, resp, resp.Body
	resp.Body = b
}

func (b *Body) Read(p []byte) (int, error) {
	for {
		if r := b.recovery; r != nil {
			if r.cause != nil {
				r.failed, r.cause = b.resume(r.cause), nil
			}
			if r.failed != nil {
				return 0, r.failed
			}
		}
		n, err := b.read(b.src, p)
		switch err {
		case nil:
			return n, nil
		case io.EOF:
			b.copyTrailers()
			return n, io.EOF
		}
		if b.noteBreak(err); n > 0 {
			return n, nil // these bytes need not wait for the rest
		}
	}
}

// resume returns io.EOF only if the caller has the whole body.
func (b *Body) resume(cause error) error {
	if !b.open() {
		return http.ErrBodyReadAfterClose
	}
	err := b.resumer.Resume(b.recovery.ctx, cause)
	switch {
	case !b.open():
		return http.ErrBodyReadAfterClose
	case errors.Is(err, ErrComplete):
		return io.EOF
	}
	return fault.NotEOF(err)
}

// noteBreak leaves a break for the next Read to deal with.
func (b *Body) noteBreak(cause error) {
	b.broke()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recovery == nil {
		ctx, cancel := context.WithCancel(b.resumer.Context())
		b.recovery = &recovery{ctx: ctx, cancel: cancel}
		if b.closed { // too soon for Close to end it
			cancel()
		}
	}
	b.recovery.cause = cause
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
	if b.recovery.latest = resp; !b.switchTo(resp.Body) {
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
	r := b.recovery
	if r == nil || r.latest == nil || len(r.latest.Trailer) == 0 {
		return
	}
	if b.resp.Trailer == nil {
		b.resp.Trailer = http.Header{}
	}
	maps.Copy(b.resp.Trailer, r.latest.Trailer)
}

// Close closes the answer being read, and ends any attempts to get another.
func (b *Body) Close() error {
	b.mu.Lock()
	b.closed = true
	src, r := b.src, b.recovery
	b.mu.Unlock()
	if r != nil {
		defer r.cancel()
	}
	return src.Close()
}
