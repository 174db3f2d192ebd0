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
	// The name is not made from path's, which may already be as long as names get.
	dir, _ := filepath.Split(path)
	return createPending(dir+".rebound-"+rand.Text(), path)
}

func createPending(name, path string) (*pendingFile, error) {
	perm := fs.FileMode(0o666) // less the umask
	if old, err := os.Stat(path); err == nil {
		perm = old.Mode().Perm()
	}
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	f := &pendingFile{file, path}
	f.inherit()
	return f, nil
}

// inherit gives f the owner and permissions of the file that it replaces, if
// any. Not every user or file system can do that.
func (f *pendingFile) inherit() {
	if old, err := os.Stat(f.path); err == nil {
		keepOwner(f.File, old)
		_ = f.Chmod(old.Mode().Perm())
	}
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
