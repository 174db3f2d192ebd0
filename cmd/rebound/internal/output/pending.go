package output

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A pendingFile takes the place of another once it is whole.
type pendingFile struct {
	*os.File
	path string
}

func newPendingFile(path string) (*pendingFile, error) {
	perm := fs.FileMode(0o666) // less the umask
	old, err := os.Stat(path)
	replaces := err == nil
	if replaces {
		perm = old.Mode().Perm()
	}
	// The name is not made from path's, which may already be as long as names get.
	dir, _ := filepath.Split(path)
	file, err := os.OpenFile(dir+".rebound-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	if replaces {
		// Not every user or file system can do these, and perm is never exceeded.
		keepOwner(file, old)
		_ = file.Chmod(perm)
	}
	return &pendingFile{file, path}, nil
}

// untouched reports whether f is open, and has had no write. f may be nil.
func (f *pendingFile) untouched() bool {
	if f == nil {
		return false
	}
	offset, err := f.Seek(0, io.SeekCurrent)
	return err == nil && offset == 0
}

// commit puts the file in place. If it is to be fresh, it replaces nothing.
func (f *pendingFile) commit(fresh bool) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if fresh {
		// A hard link would do this in one step, but not on every file system.
		claim, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		_ = claim.Close()
	}
	return os.Rename(f.Name(), f.path)
}

// discard does nothing after a commit.
func (f *pendingFile) discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
