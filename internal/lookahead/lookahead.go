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
	// much of a failed one is read off to save its connection.
	maxKept = 64 << 10

	// ReadOffTime is how long a failed response is given to arrive, if the
	// wait before the retry is shorter.
	ReadOffTime = 100 * time.Millisecond
)

// A Body is a response body whose start can be read before the caller
// gets it. What was read is kept, so the caller still gets every byte.
type Body struct {
	src io.ReadCloser

	began time.Time     // when ReadOff was called
	done  chan struct{} // closed when ReadOff has stopped; nil if it never ran
	grew  chan struct{} // holds a value once ReadOff has kept more

	mu     sync.Mutex
	kept   []byte
	err    error // what src returned after kept
	taken  bool  // the caller is reading, so ReadOff should stop
	closed bool
}

// New returns a Body that reads from src, and closes it.
func New(src io.ReadCloser) *Body { return &Body{src: src} }

// fill reads once from src, a view of l.src, and reports whether more can be kept.
func (l *Body) fill(src io.Reader, scratch []byte) bool {
	l.mu.Lock()
	// The one byte more finds the end of a body that is just at the limit.
	room := maxKept + 1 - len(l.kept)
	stop := l.err != nil || l.taken || room == 0
	l.mu.Unlock()
	if stop {
		return false
	}
	n, err := src.Read(scratch[:min(room, len(scratch))])
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept, l.err = append(l.kept, scratch[:n]...), err
	return true
}

// Preview returns a reader of the body's start, for use before Read. It reads
// src, a view of the body, or else follows ReadOff for no longer than within.
func (l *Body) Preview(ctx context.Context, src io.Reader, within time.Duration) io.Reader {
	return io.LimitReader(&preview{ahead: l, ctx: ctx, src: src, began: time.Now(), within: within}, maxKept)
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

// Peek returns the body's first n bytes, or as many as come within ReadOffTime
// and limit. It follows ReadOff. l may be nil.
func (l *Body) Peek(ctx context.Context, n int, limit time.Duration) []byte {
	if l == nil {
		return nil
	}
	kept, _ := l.awaitKept(ctx, n, min(ReadOffTime, limit))
	return kept[:min(n, len(kept))]
}

// awaitKept returns what is kept, once that is n bytes or ReadOff brings no
// more in time. The error says what follows those bytes, if that is known.
func (l *Body) awaitKept(ctx context.Context, n int, within time.Duration) ([]byte, error) {
	if l.done == nil {
		return l.kept, l.err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, within, os.ErrDeadlineExceeded)
	defer cancel()
	for {
		l.mu.Lock()
		kept, err := l.kept, l.err
		l.mu.Unlock()
		if len(kept) >= n || err != nil {
			return kept, err
		}
		if ctx.Err() != nil {
			return kept, context.Cause(ctx)
		}
		select {
		case <-l.grew:
		case <-ctx.Done():
		}
	}
}

// ReadOff reads a failed response in the background, so that its connection
// can be used again and a slow body delays nothing. It is called once.
func (l *Body) ReadOff() {
	l.began, l.done, l.grew = time.Now(), make(chan struct{}), make(chan struct{}, 1)
	go func() {
		defer close(l.done)
		for scratch := make([]byte, 1024); l.fill(l.src, scratch); {
			select {
			case l.grew <- struct{}{}:
			default:
			}
		}
		if l.err != nil {
			_ = l.src.Close()
		}
	}()
}

// Await gives ReadOff the rest of its time, but no more than limit. l may be nil.
func (l *Body) Await(ctx context.Context, limit time.Duration) {
	if l == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(ReadOffTime-time.Since(l.began), limit))
	defer cancel()
	select {
	case <-l.done:
	case <-ctx.Done():
	}
}

func (l *Body) Read(p []byte) (int, error) {
	n, err := l.take(p)
	if n == 0 && err == nil && l.done != nil {
		<-l.done // its last Read may still bring something
		n, err = l.take(p)
	}
	if n > 0 || err != nil || len(p) == 0 {
		return n, err
	}
	return l.src.Read(p)
}

func (l *Body) take(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.taken = true
	switch {
	case l.closed:
		return 0, http.ErrBodyReadAfterClose
	case len(l.kept) == 0:
		return 0, l.err
	}
	n := copy(p, l.kept)
	l.kept = l.kept[n:]
	return n, nil
}

func (l *Body) Close() error {
	l.mu.Lock()
	l.taken, l.closed = true, true
	l.mu.Unlock()
	return l.src.Close()
}
