package output

import (
	"cmp"
	"errors"
	"io"

	"github.com/natefinch/atomic"
)

// A pendingFile replaces another once it is whole. renameio, which honours
// the umask elsewhere, does not build for Windows.
type pendingFile struct {
	*io.PipeWriter
	done chan struct{}
	err  error
}

func newPendingFile(path string) (*pendingFile, error) {
	r, w := io.Pipe()
	f := &pendingFile{PipeWriter: w, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.err = atomic.WriteFile(path, r)
		r.CloseWithError(f.err)
	}()
	_, err := w.Write(nil) // returns once the file has been created, or could not be
	return f, err
}

func (f *pendingFile) commit() error {
	err := f.Close()
	<-f.done
	return cmp.Or(f.err, err)
}

func (f *pendingFile) discard() {
	f.CloseWithError(errors.New("discarded"))
	<-f.done
}
