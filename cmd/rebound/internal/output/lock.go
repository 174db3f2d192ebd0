package output

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// ErrBusy says that another process holds a Part.
var ErrBusy = errors.New("another run is saving this file")

// A lockFile exists while it is held, and after its holder was killed.
type lockFile struct{ *flock.Flock }

// lock does not wait.
func lock(path string) (lockFile, error) {
	if info, err := os.Lstat(path); err == nil && !ours(path, info) {
		return lockFile{}, &fs.PathError{Op: "lock", Path: path, Err: fs.ErrPermission}
	}
	l := flock.New(path)
	switch locked, err := l.TryLock(); {
	case err != nil:
		return lockFile{}, err
	case !locked:
		return lockFile{}, ErrBusy
	}
	// The last holder may have removed the file after we opened it.
	held, heldErr := l.Stat()
	named, namedErr := os.Lstat(path)
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		_ = l.Unlock()
		return lockFile{}, ErrBusy
	}
	return lockFile{l}, nil
}

func (l lockFile) release() {
	err := os.Remove(l.Path())
	_ = l.Unlock()
	if err != nil { // Windows removes only a file that nobody has open
		_ = os.Remove(l.Path())
	}
}
