//go:build unix

package output

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// A pendingFile replaces another once it is whole.
type pendingFile struct{ *renameio.PendingFile }

func newPendingFile(path string) (*pendingFile, error) {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666),
		renameio.WithExistingPermissions())
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(path); err == nil {
		// Root must not take a service's file from it; others may not be able to help it.
		owner := old.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return &pendingFile{file}, nil
}

func (f *pendingFile) commit() error { return f.CloseAtomicallyReplace() }
func (f *pendingFile) discard()      { _ = f.Cleanup() }
