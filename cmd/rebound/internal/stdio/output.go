package stdio

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

// An Output holds an attempt's standard output back until it is known whether
// another attempt will replace it. The zero value is ready to use.
type Output struct {
	held *spool.Spool

	// Orphaned says that a process outlived the attempt with its standard
	// output still open.
	Orphaned bool
}

// isLog reports whether standard output is read by a person, who wants to see
// it as it comes: it is a terminal, or is mixed with standard error anyway.
func isLog() bool {
	stdout, err := os.Stdout.Stat()
	if err != nil || stdout.Mode()&fs.ModeCharDevice != 0 {
		return !stdoutClosed // losing the output is then our failure, and not one to retry
	}
	stderr, err := os.Stderr.Stat()
	// On Windows all pipes pass for the same file.
	return err == nil && os.SameFile(stdout, stderr) && (runtime.GOOS != "windows" || stdout.Mode().IsRegular())
}

// Open returns an attempt's standard output, and a function to call once the
// attempt has ended. If the output cannot be kept whole, fail is called.
//
// Nothing can replace the last attempt's output, so that is passed on as it
// comes. It still goes through a pipe of ours, or a daemon that the command
// starts would keep the reader waiting.
func (o *Output) Open(last bool, fail func(error)) (file *os.File, finish func(), err error) {
	if isLog() {
		return os.Stdout, func() {}, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	dst, done := &watchedWriter{w: os.Stdout}, make(chan struct{})
	if o.Orphaned = false; !last {
		o.held = new(spool.Spool)
		dst.w = o.held
	}
	go func() {
		defer close(done)
		defer r.Close()
		// The buffer is as large as a pipe gets, so that one Read empties it.
		if _, err := io.CopyBuffer(dst, struct{ io.Reader }{r}, make([]byte, 1<<20)); err != nil {
			fail(fmt.Errorf("standard output: %w", err))
		}
	}()
	return w, func() {
		_ = w.Close()
		// A daemon may never close the pipe. The wait comes in rounds, between
		// which a Write finishes, so that a slow disk or reader costs no output.
		for range 4 {
			select {
			case <-done:
				return
			case <-time.After(250 * time.Millisecond):
				dst.await()
			}
		}
		o.Orphaned = true
	}, nil
}

// A watchedWriter lets another goroutine wait for a Write that is under way.
type watchedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.w.Write(p)
}

func (w *watchedWriter) await() {
	w.mu.Lock()
	defer w.mu.Unlock()
}

// Held returns what the latest attempt wrote, unless it went out as it came.
func (o *Output) Held() *io.SectionReader {
	if o.held == nil {
		return new(spool.Spool).Reader()
	}
	return o.held.Reader()
}

// Drop forgets what is held.
func (o *Output) Drop() {
	if o.held != nil {
		o.held.Close()
		o.held = nil
	}
}
