//go:build unix

package fault

import "syscall"

var systemErrnos = []error{
	syscall.EHOSTDOWN, syscall.ESHUTDOWN,
	syscall.EPROTOTYPE, // macOS, for a write to a socket that is closing
}
