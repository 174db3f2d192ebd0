// Package lookahead reads the start of a response body without taking it from
// the caller.
package lookahead

import (
	"context"
	"io"
	"net/http"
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

// Preview returns a reader of the body's start, for use before ReadOff or Read.
func (l *Body) Preview(src io.Reader) io.Reader {
	return io.LimitReader(&preview{l, src}, maxKept)
}

type preview struct {
	ahead *Body
	src   io.Reader
}

func (v *preview) Read(p []byte) (int, error) {
	before := len(v.ahead.kept)
	v.ahead.fill(v.src, p)
	return len(v.ahead.kept) - before, v.ahead.err
}

// ReadOff reads a failed response in the background, so that its connection
// can be used again and a slow body delays nothing. l may be nil.
func (l *Body) ReadOff() {
	if l == nil {
		return
	}
	l.began, l.done = time.Now(), make(chan struct{})
	go func() {
		defer close(l.done)
		for scratch := make([]byte, 1024); l.fill(l.src, scratch); {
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
