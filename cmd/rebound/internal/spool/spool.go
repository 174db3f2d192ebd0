// Package spool keeps a stream of any length, to be read again, in bounded memory.
package spool

import (
	"fmt"
	"io"
	"os"
	"sync"
)

// MaxMemory is how many bytes are kept in memory. The rest go to a temporary
// file, so short streams need no writable disk.
const MaxMemory = 1 << 20

// A Spool is written at its end and read anywhere. The zero value is empty,
// and is safe for concurrent use.
type Spool struct {
	mu   sync.Mutex
	head []byte
	tail *os.File
	size int64

	linked bool // tail still has a name
	closed bool
}

func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, os.ErrClosed
	}
	n := min(len(p), MaxMemory-len(s.head))
	s.head = append(s.head, p[:n]...)
	spilled, err := s.spill(p[n:])
	s.size += int64(n + spilled)
	if err != nil {
		err = fmt.Errorf("keeping a temporary copy: %w", err)
	}
	return n + spilled, err
}

func (s *Spool) spill(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if s.tail == nil {
		if s.tail, err = os.CreateTemp("", "rebound-"); err != nil {
			return 0, err
		}
		// Without a name, not even SIGKILL leaves it behind. Windows refuses.
		s.linked = os.Remove(s.tail.Name()) != nil
	}
	return s.tail.WriteAt(p, s.size-min(s.size, MaxMemory))
}

// ReadAt implements [io.ReaderAt].
func (s *Spool) ReadAt(p []byte, off int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := copy(p, s.head[min(off, int64(len(s.head))):])
	switch {
	case n == len(p):
		return n, nil
	case s.tail == nil:
		return n, io.EOF
	}
	m, err := s.tail.ReadAt(p[n:], off+int64(n)-MaxMemory)
	return n + m, err
}

// Reader returns a reader of what has been written so far.
func (s *Spool) Reader() *io.SectionReader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return io.NewSectionReader(s, 0, s.size)
}

// Close frees the temporary file.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.tail != nil {
		_ = s.tail.Close()
	}
	if s.linked {
		_ = os.Remove(s.tail.Name())
	}
}
