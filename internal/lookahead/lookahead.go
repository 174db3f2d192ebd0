// Package lookahead reads the start of a response body without taking it from
// the caller.
package lookahead

import (
	"context"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// maxKept is how much of a response body may be previewed, and how
	// much of a failed one is drained to save its connection.
	maxKept = 64 << 10

	// DrainTime is how long a failed response is given to arrive, if the
	// wait before the retry is shorter.
	DrainTime = 100 * time.Millisecond
)

// A Body is a response body whose start can be read before the caller
// gets it. What was read is kept, so the caller still gets every byte.
type Body struct {
	src io.ReadCloser

	began time.Time     // when Drain was called
	done  chan struct{} // closed when Drain has stopped; nil if it never ran
	grew  chan struct{} // holds a value once Drain has kept more

	mu     sync.Mutex
	kept   []byte
	err    error // what src returned after kept
	taken  bool  // the caller is reading, so Drain should stop
	closed bool
}

// New returns a Body that reads from src, and closes it.
func New(src io.ReadCloser) *Body { return &Body{src: src} }

// fill reads once from src, a view of b.src, and reports whether more can be kept.
func (b *Body) fill(src io.Reader, scratch []byte) bool {
	b.mu.Lock()
	// The one byte more finds the end of a body that is just at the limit.
	room := maxKept + 1 - len(b.kept)
	stop := b.err != nil || b.taken || room == 0
	b.mu.Unlock()
	if stop {
		return false
	}
	n, err := src.Read(scratch[:min(room, len(scratch))])
	b.mu.Lock()
	defer b.mu.Unlock()
	b.kept, b.err = append(b.kept, scratch[:n]...), err
	return true
}

// Preview returns a reader of the body's start, for use before Read. It reads
// src, a view of the body, or else follows Drain for no longer than within.
func (b *Body) Preview(ctx context.Context, src io.Reader, within time.Duration) io.Reader {
	return io.LimitReader(&preview{ahead: b, ctx: ctx, src: src, began: time.Now(), within: within}, maxKept)
}

type preview struct {
	ahead  *Body
	ctx    context.Context
	src    io.Reader
	began  time.Time
	within time.Duration
	pos    int
}

func (v *preview) Read(p []byte) (int, error) {
	if v.ahead.done == nil {
		v.ahead.fill(v.src, p)
	}
	kept, err := v.ahead.awaitKept(v.ctx, v.pos+1, v.within-time.Since(v.began))
	n := copy(p, kept[v.pos:])
	if v.pos += n; v.pos < len(kept) {
		return n, nil
	}
	return n, err
}

// Peek returns the body's first n bytes, or as many as come within DrainTime
// and limit. all says that none of them is missing. It follows Drain. b may be nil.
func (b *Body) Peek(ctx context.Context, n int, limit time.Duration) (start []byte, all bool) {
	if b == nil {
		return nil, true
	}
	kept, err := b.awaitKept(ctx, n, min(DrainTime, limit))
	return kept[:min(n, len(kept))], len(kept) >= n || err == io.EOF
}

// awaitKept returns what is kept, once that is n bytes or Drain brings no
// more in time. The error says what follows those bytes, if that is known.
func (b *Body) awaitKept(ctx context.Context, n int, within time.Duration) ([]byte, error) {
	if b.done == nil {
		return b.kept, b.err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, within, os.ErrDeadlineExceeded)
	defer cancel()
	for {
		b.mu.Lock()
		kept, err := b.kept, b.err
		b.mu.Unlock()
		if len(kept) >= n || err != nil {
			return kept, err
		}
		if ctx.Err() != nil {
			return kept, context.Cause(ctx)
		}
		select {
		case <-b.grew:
		case <-ctx.Done():
		}
	}
}

// Drain reads a failed response in the background, so that its connection
// can be used again and a slow body delays nothing. It is called once.
func (b *Body) Drain() {
	b.began, b.done, b.grew = time.Now(), make(chan struct{}), make(chan struct{}, 1)
	go func() {
		defer close(b.done)
		for scratch := make([]byte, 1024); b.fill(b.src, scratch); {
			select {
			case b.grew <- struct{}{}:
			default:
			}
		}
		if b.err != nil {
			_ = b.src.Close()
		}
	}()
}

// Await gives Drain the rest of its time, but no more than limit.
func (b *Body) Await(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, min(DrainTime-time.Since(b.began), limit))
	defer cancel()
	select {
	case <-b.done:
	case <-ctx.Done():
	}
}

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.take(p)
	if n == 0 && err == nil && b.done != nil {
		<-b.done // its last Read may still bring something
		n, err = b.take(p)
	}
	if n > 0 || err != nil || len(p) == 0 {
		return n, err
	}
	return b.src.Read(p)
}

func (b *Body) take(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.taken = true
	switch {
	case b.closed:
		return 0, http.ErrBodyReadAfterClose
	case len(b.kept) == 0:
		return 0, b.err
	}
	n := copy(p, b.kept)
	b.kept = b.kept[n:]
	return n, nil
}

func (b *Body) Close() error {
	b.mu.Lock()
	b.taken, b.closed = true, true
	b.mu.Unlock()
	return b.src.Close()
}
