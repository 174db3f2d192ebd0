//go:build unix

package output

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// keepOwner keeps root from taking a service's file away from it.
func keepOwner(file *os.File, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
}

// ours reports a plain file that no stranger can have put there. Only a directory
// such as /tmp lets in those who could not just as well replace the target.
func ours(path string, info fs.FileInfo) bool {
	dir, err := os.Stat(filepath.Dir(path))
	return err == nil && info.Mode().IsRegular() &&
		(dir.Mode()&fs.ModeSticky == 0 || int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid())
}
