//go:build unix

package output

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner keeps root from taking a service's file away from it.
func keepOwner(file *os.File, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
}
