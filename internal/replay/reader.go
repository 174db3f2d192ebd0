package replay

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
)

// ErrStopped is what a Reader returns once it has been closed.
var ErrStopped = errors.New("rebound: read of the request body after its attempt ended")

// A Reader is the body as one attempt reads it. A transport may go on reading
// after it has returned, so each attempt has its own, and a Read that is
// blocked returns as soon as the Reader is closed or its attempt ends.
type Reader struct {
	src      *source
	observer Observer
	ctx      context.Context
	stop     context.CancelFunc
	atEOF    func() // may be nil
	finished atomic.Bool
	putOff   atomic.Bool // a Close did not count

	pos int64 // these two are guarded by src.readMu
	err error
}

func (r *Reader) Read(p []byte) (int, error) {
	r.src.readMu.Lock()
	defer r.src.readMu.Unlock()
	switch {
	case r.err != nil:
		return 0, r.err
	case r.ctx.Err() != nil:
		return 0, ErrStopped
	case len(p) == 0:
		return 0, nil
	}
	n, err := r.src.readAt(r.ctx, p, r.pos)
	r.pos, r.err = r.pos+int64(n), err
	if n > 0 {
		r.observer.Progress(r.pos)
	}
	if err == io.EOF {
		r.finished.Store(true)
		if r.atEOF != nil {
			r.atEOF()
		}
	}
	return n, err
}

// Close is the transport's Stop. HTTP/2 also closes a body when it finds a
// connection unusable, and then reads it for the next, so that does not count.
func (r *Reader) Close() error {
	if r.observer.Pending() {
		r.putOff.Store(true)
		return nil
	}
	return r.Stop()
}

// replaced says that the transport has asked for another body. So if it has
// closed this one, it meant it.
func (r *Reader) replaced() {
	if r.putOff.Load() {
		_ = r.Stop()
	}
}

// Stop ends this attempt's reading. It may be called more than once.
func (r *Reader) Stop() error {
	r.stop()
	r.finished.Store(true)
	return r.src.closeIfFinished()
}

// Finished reports whether r was read to its end or closed, or is nil.
func (r *Reader) Finished() bool { return r == nil || r.finished.Load() }
