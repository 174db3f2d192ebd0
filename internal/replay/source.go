package replay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
)

// A source is one open body, read by one Reader at a time.
type source struct {
	rc      io.ReadCloser
	seeker  io.Seeker   // nil if a replay comes from the buffer
	origin  int64       // where the seeker stood at first
	trailer http.Header // the request's, as it was before anything was read; nil if it has GetBody

	readMu   sync.Mutex // held for each Read, so that taking it fences off an old Reader
	pump     pump
	original *original // nil if a replay comes from the buffer
	at       prefix    // of it, that the current Reader has had

	mu      sync.Mutex
	reader  *Reader
	buffer  buffer
	limit   int64         // of the buffer
	lost    bool          // bytes were read that are not in the buffer
	held    chan struct{} // from hold to rewind or release, which closes it
	failure error         // the body's own
	last    bool          // no Reader will follow the current one
	closed  bool
}

func newSource(rc io.ReadCloser) *source {
	s := &source{rc: rc}
	_, file := rc.(*os.File)
	s.pump.r, s.pump.direct = rc, inMemory(rc) != nil || file && !special(rc)
	return s
}

// special reports a pipe, a terminal or a device, on some of which Seek
// succeeds and means nothing.
func special(rc io.ReadCloser) bool {
	file, ok := rc.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || !info.Mode().IsRegular()
}

// singleUse sets s up for one attempt.
func (s *source) singleUse(o *original) *source {
	s.original, s.last = o, true
	return s
}

// replayable sets s up to seek back or, failing that, to buffer up to limit bytes.
func (s *source) replayable(limit, declared int64) *source {
	if seeker, ok := s.rc.(io.Seeker); ok && !special(s.rc) {
		if origin, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			s.seeker, s.origin, s.original = seeker, origin, &original{declared: declared}
			return s
		}
	}
	s.limit = limit
	return s
}

func (s *source) open(ctx context.Context, o Observer) *Reader {
	r := &Reader{src: s, observer: o}
	r.ctx, r.stop = context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reader = r
	return r
}

// readAt reads the bytes at pos. The caller holds readMu.
func (s *source) readAt(ctx context.Context, p []byte, pos int64) (int, error) {
	s.mu.Lock()
	n, held := s.buffer.readAt(p, pos), s.held
	overfull, closed := s.buffer.size > s.limit, s.closed
	s.mu.Unlock()
	switch {
	case closed:
		return 0, ErrStopped // the buffer is gone, so reading on would leave a gap
	case n > 0:
		return n, nil
	}
	if held != nil && overfull {
		select {
		case <-held:
		case <-ctx.Done():
			return 0, ErrStopped
		}
	}

	n, err := s.read(ctx, p)
	s.record(p[:n], err)
	return n, err
}

// read reads the body itself.
func (s *source) read(ctx context.Context, p []byte) (int, error) {
	if s.original == nil {
		return s.pump.read(ctx, p)
	}
	return s.original.read(&s.at, p, func(p []byte) (int, error) {
		n, err := s.pump.read(ctx, p)
		if ctx.Err() != nil {
			return 0, ErrStopped // an EOF that came of closing the body is not its end
		}
		return n, err
	})
}

// record notes the outcome of a Read of the body itself.
func (s *source) record(p []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && err != io.EOF && !errors.Is(err, ErrStopped) && !s.closed {
		s.failure = err
	}
	switch {
	case len(p) == 0 || s.seeker != nil || s.lost:
	case s.held != nil || !s.last && s.buffer.size+int64(len(p)) <= s.limit:
		s.buffer.write(p) // while held, one Read past the limit; readAt stops the next
	default:
		s.buffer, s.lost = buffer{}, true
	}
}

func (s *source) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure != nil
}

func (s *source) hold() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost || s.failure != nil && s.seeker == nil {
		return false
	}
	if s.held == nil {
		s.held = make(chan struct{})
	}
	return true
}

func (s *source) rewind(ctx context.Context) error {
	_ = s.reader.Stop()
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if s.seeker != nil {
		if !s.pump.reset(ctx) {
			return errors.New("a Read of it is still blocked")
		}
		if _, err := s.seeker.Seek(s.origin, io.SeekStart); err != nil {
			return err
		}
		s.at = prefix{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seeker != nil {
		s.failure = nil
	}
	s.held = nil
	return s.failure
}

// retire closes a single-use source, and lets its last Read return until ctx ends.
func (s *source) retire(ctx context.Context) {
	_ = s.reader.Stop()
	s.readMu.Lock()
	defer s.readMu.Unlock()
	s.pump.reset(ctx)
}

func (s *source) release() {
	s.mu.Lock()
	s.last = true
	if s.held != nil {
		close(s.held)
		s.held = nil
	}
	s.mu.Unlock()
	_ = s.closeIfFinished()
}

// closeIfFinished closes the body once nobody can need it any more.
func (s *source) closeIfFinished() error {
	s.mu.Lock()
	finished := !s.closed && s.last && (s.reader == nil || s.reader.Finished())
	if finished {
		s.closed, s.buffer = true, buffer{}
	}
	s.mu.Unlock()
	switch {
	case !finished:
		return nil
	case s.pump.reading.Load():
		// Some bodies make Close wait for a blocked Read.
		go func() { _ = s.rc.Close() }()
		return nil
	}
	return s.rc.Close()
}
