// Package output writes an answer to a stream, or to a file that appears only
// once it is whole.
package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// maxLinks bounds a chain of symbolic links, as the kernel does.
const maxLinks = 40

// descriptor matches the names of files that the shell has opened. They can
// lead to a regular file, which is still not ours to replace.
var descriptor = regexp.MustCompile(`^/(dev|proc/[^/]+)/fd/\d+$`)

// A Destination is a stream, a file to replace, or memory.
type Destination struct {
	stream  *os.File
	discard bool        // the stream is the null device
	written atomic.Bool // something has gone to the stream

	path    string
	fresh   bool // the file must not exist yet
	pending *pendingFile
	part    *Part // keeps pending for another run; nil unless it was claimed

	memory *memory
}

// Find returns the Destination that path names; "" and "-" are standard output.
// It blocks on a named pipe until that has a reader.
func Find(path string) (*Destination, error) {
	switch path {
	case "", "-", "/dev/stdout":
		return &Destination{stream: os.Stdout}, nil
	case "/dev/stderr":
		return &Destination{stream: os.Stderr}, nil
	case "/dev/null":
		path = os.DevNull
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &Destination{path: linkTarget(path)}, nil
	case err != nil:
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if info.Mode().IsRegular() && !descriptor.MatchString(path) && !errors.Is(err, fs.ErrPermission) {
		_ = file.Close() // opened only to see that it is not write-protected
		return &Destination{path: linkTarget(path)}, nil
	}
	if err != nil {
		return nil, err
	}
	return &Destination{stream: file, discard: path == os.DevNull}, nil
}

// Fresh returns a Destination that overwrites nothing and follows no link.
func Fresh(path string) (*Destination, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, fmt.Errorf("%s already exists, and is not overwritten", path)
	}
	return &Destination{path: path, fresh: true}, nil
}

// linkTarget follows symbolic links, even to a file that does not exist yet,
// so that the file is replaced and not the link.
func linkTarget(path string) string {
	for range maxLinks {
		dir, name := filepath.Split(path)
		if real, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
			dir, path = real+string(filepath.Separator), filepath.Join(real, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + target
		}
	}
	return path
}

// Claim makes a file that is not yet begun a Part, which Receive adds to unless
// Begin is called. It returns nil for a stream. After an error d is as before.
func (d *Destination) Claim() (_ *Part, err error) {
	if d.stream != nil {
		return nil, nil
	}
	if d.part, err = claimPart(d.path); err != nil {
		return nil, err
	}
	d.pending = d.part.file
	return d.part, nil
}

// Begin starts a file, or starts it over. Nothing shows of it until Commit.
func (d *Destination) Begin() (err error) {
	switch {
	case d.memory != nil:
	case d.part != nil:
		d.pending, err = d.part.begin()
	case d.stream == nil && !d.pending.untouched():
		d.Abandon()
		d.pending, err = newPendingFile(d.path)
	}
	if err != nil {
		return fmt.Errorf("cannot create a file in %s: %w", filepath.Dir(d.path), exit.WithoutPath(err))
	}
	return nil
}

// Receive copies all of src. Errors of src are to be ReadErrors.
func (d *Destination) Receive(ctx context.Context, src io.Reader) error {
	if d.memory != nil {
		return d.memory.receive(src)
	}
	if d.stream == nil {
		done := d.part.receiving()
		_, err := io.Copy(writer{d}, src)
		return WriteFailure(cmp.Or(done(), err))
	}
	return exit.UnlessEnded(ctx, func() error {
		_, err := io.Copy(writer{d}, src)
		return WriteFailure(err)
	})
}

type writer struct{ *Destination }

func (w writer) Write(p []byte) (int, error) {
	if w.stream == nil {
		return w.pending.Write(p)
	}
	if len(p) > 0 {
		w.written.Store(true)
	}
	return w.stream.Write(p)
}

// Commit puts the file in its place.
func (d *Destination) Commit() error {
	if d.pending == nil {
		return nil
	}
	err := d.pending.commit(d.fresh)
	_ = d.part.Drop() // a record without its file misleads no later run
	return WriteFailure(err)
}

// Abandon removes a file that was begun and not committed, unless it is a Part
// that another run can go on from. d may be nil.
func (d *Destination) Abandon() {
	switch {
	case d == nil:
	case d.part != nil:
		d.part.release()
		d.part, d.pending = nil, nil
	case d.pending != nil:
		d.pending.discard()
	}
}

// SameFile reports whether one Destination's Commit would undo the other's.
func (d *Destination) SameFile(other *Destination) bool {
	a, _ := filepath.Abs(d.path)
	b, _ := filepath.Abs(other.path)
	return d.stream == nil && other.stream == nil && a == b
}

// Live reports whether somebody gets the bytes as they are written.
func (d *Destination) Live() bool { return d.stream != nil && !d.discard }

// HandedOut reports whether it is too late to start over.
func (d *Destination) HandedOut() bool { return d.Live() && d.written.Load() }

// IsTerminal reports whether the bytes go to a screen.
func (d *Destination) IsTerminal() bool { return d.stream != nil && console.IsTerminal(d.stream) }

// WriteFailure describes the error, if any, of a copy to the output.
func WriteFailure(err error) error {
	var broken ReadError
	switch {
	case err == nil || errors.As(err, &broken):
		return err
	case errors.Is(err, syscall.EPIPE):
		return exit.BrokenPipe()
	}
	return exit.CurlWrite.Mark(fmt.Errorf("cannot write the output: %w", err))
}

// A ReadError is a failure of what is being copied, and not of the Destination.
type ReadError struct{ Err error }

func (e ReadError) Error() string { return e.Err.Error() }
