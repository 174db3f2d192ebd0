// Package output writes an answer to a stream, or to a file that appears only
// once it is whole.
package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// maxLinks bounds a chain of symbolic links, as the kernel does.
const maxLinks = 40

// descriptor matches the names of files that the shell has opened. They can
// lead to a regular file, which is still not ours to replace.
var descriptor = regexp.MustCompile(`^/(dev|proc/[^/]+)/fd/\d+$`)

// A Destination is where the answer goes: a stream, or a file to replace.
type Destination struct {
	stream *os.File

	path    string
	pending *pendingFile
}

// Find blocks on a named pipe until that has a reader.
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
		return nil, exit.Usagef("-o: %v", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if info.Mode().IsRegular() && !descriptor.MatchString(path) && !errors.Is(err, fs.ErrPermission) {
		_ = file.Close() // opened only to see that it is not write-protected
		return &Destination{path: linkTarget(path)}, nil
	}
	if err != nil {
		return nil, exit.Usagef("-o: %v", err)
	}
	return &Destination{stream: file}, nil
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

// Begin creates the file that is to take the destination's place.
func (d *Destination) Begin() (err error) {
	if d.stream != nil {
		return nil
	}
	if d.pending, err = newPendingFile(d.path); err != nil {
		return exit.Usagef("-o: cannot create a file in %s: %v", filepath.Dir(d.path), exit.WithoutPath(err))
	}
	return nil
}

func (d *Destination) Receive(ctx context.Context, body io.Reader) error {
	if d.stream != nil {
		return exit.UnlessEnded(ctx, func() error {
			_, err := io.Copy(struct{ io.Writer }{d.stream}, body)
			return WriteFailure(err)
		})
	}
	_, err := io.Copy(struct{ io.Writer }{d.pending}, body)
	if err == nil {
		err = d.pending.commit()
	}
	return WriteFailure(err)
}

// Abandon removes a file that has not taken the destination's place.
func (d *Destination) Abandon() {
	if d.pending != nil {
		d.pending.discard()
	}
}

func (d *Destination) IsTerminal() bool { return d.stream != nil && console.IsTerminal(d.stream) }

func WriteFailure(err error) error {
	var broken ReadError
	switch {
	case err == nil || errors.As(err, &broken):
		return err
	case errors.Is(err, syscall.EPIPE):
		return exit.BrokenPipe()
	}
	return fmt.Errorf("cannot write the output: %w", err)
}

// A ReadError is a failure of what is being copied, and not of the Destination.
type ReadError struct{ Err error }

func (e ReadError) Error() string { return e.Err.Error() }
