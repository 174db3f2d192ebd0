package stdio

import (
	"os"
	"syscall"
)

// stdoutClosed says that the process began with standard output closed, as
// after >&-. It can be told only on Unix, in a build with cgo.
var stdoutClosed bool

// KeepStdoutClosed makes writes fail if there is no standard output, so that a
// result that went nowhere is no success.
func KeepStdoutClosed() {
	if stdoutClosed {
		_ = os.Stdout.Close()
		// This takes descriptor 1 again, so that no socket or saved file does.
		_, _ = syscall.Open(os.DevNull, os.O_RDONLY, 0)
	}
}
