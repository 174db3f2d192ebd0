// Package stdio makes the attempts of a command look like one run: each gets
// the same standard input, and only the last one's standard output counts.
package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

// An Input gives each attempt this process's standard input from its start.
type Input struct {
	mode   fs.FileMode
	origin int64 // where a file stood at first

	seen  spool.Spool // what attempts have taken from a pipe
	keep  io.Writer   // seen, until the last attempt: nobody will want its input again
	ended bool        // the pipe has no more
	read  chan chunk  // a Read that has outlived its attempt
}

type chunk struct {
	data []byte
	err  error
}

// NewInput reads nothing.
func NewInput() *Input {
	in := &Input{mode: fs.ModeDevice}
	if info, err := os.Stdin.Stat(); err == nil {
		in.mode = info.Mode()
	}
	if in.mode.IsRegular() {
		in.origin, _ = os.Stdin.Seek(0, io.SeekCurrent) // Open meets the same error
	}
	return in
}

// Open returns an attempt's standard input, and a function to call once the
// attempt has ended. If the input cannot be given whole, fail is called, and
// the attempt sees no end of it that it could take for the real one.
func (in *Input) Open(last bool, fail func(error)) (file *os.File, finish func(), err error) {
	if in.mode&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		if in.mode.IsRegular() {
			_, err = os.Stdin.Seek(in.origin, io.SeekStart)
		}
		return os.Stdin, func() {}, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	if in.keep = &in.seen; last {
		in.keep = io.Discard
	}
	relay := in.relayFor(w)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		switch err := in.feed(ctx, w, relay); {
		case err == nil:
			_ = w.Close()
		case !errors.Is(err, errUnwanted):
			fail(fmt.Errorf("standard input: %w", err))
		}
	}()
	return r, func() {
		stop()
		_ = r.Close()
		interrupt(w)
		<-done
		_ = w.Close()
	}, nil
}

// errUnwanted means that the attempt ended before its input did.
var errUnwanted = errors.New("the command has stopped reading")

// A relay passes on the next piece of standard input, and writes it to keep.
// It returns io.EOF if there is none.
type relay func(ctx context.Context, w *os.File) error

func (in *Input) feed(ctx context.Context, w *os.File, next relay) error {
	if _, err := io.Copy(attemptWriter{w}, in.seen.Reader()); err != nil {
		return err
	}
	for !in.ended {
		err := next(ctx, w)
		if in.ended = err == io.EOF; err != nil && !in.ended {
			return err
		}
	}
	return nil
}

// copyNext is the relay that works everywhere. It runs ahead of the command by
// one Read and what the pipe holds.
func (in *Input) copyNext(ctx context.Context, w *os.File) error {
	if in.read == nil {
		in.read = make(chan chunk, 1)
		go func(read chan<- chunk) {
			buf := make([]byte, 32<<10)
			n, err := os.Stdin.Read(buf)
			read <- chunk{buf[:n], err}
		}(in.read)
	}
	select {
	case <-ctx.Done():
		return errUnwanted
	case c := <-in.read:
		in.read = nil
		if len(c.data) == 0 {
			return c.err
		}
		if _, err := in.keep.Write(c.data); err != nil {
			return err
		}
		_, err := attemptWriter{w}.Write(c.data)
		return err
	}
}

// Close frees the copy of the input.
func (in *Input) Close() { in.seen.Close() }

type attemptWriter struct{ pipe *os.File }

func (w attemptWriter) Write(p []byte) (int, error) {
	n, err := w.pipe.Write(p)
	if err != nil {
		err = errUnwanted
	}
	return n, err
}
