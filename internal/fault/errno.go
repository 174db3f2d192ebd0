//go:build !plan9

package fault

import "syscall"

// transientErrnos are the system's words for a peer that is gone for now, and
// for a shortage on this machine. EACCES and EPERM, a firewall's, are not here.
var transientErrnos = append([]error{
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN,
	syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.ENETDOWN, syscall.ENETRESET,
	syscall.ENOBUFS, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE,
	syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, // no local port is free

	// On Windows the names above are invented values that no socket returns.
	// Elsewhere these numbers are unused, but for 64: a host or network that is down.
	syscall.Errno(64),    // ERROR_NETNAME_DELETED
	syscall.Errno(1225),  // ERROR_CONNECTION_REFUSED
	syscall.Errno(1231),  // ERROR_NETWORK_UNREACHABLE
	syscall.Errno(1232),  // ERROR_HOST_UNREACHABLE
	syscall.Errno(1236),  // ERROR_CONNECTION_ABORTED
	syscall.Errno(10024), // WSAEMFILE
	syscall.Errno(10048), // WSAEADDRINUSE
	syscall.Errno(10049), // WSAEADDRNOTAVAIL
	syscall.Errno(10050), // WSAENETDOWN
	syscall.Errno(10051), // WSAENETUNREACH
	syscall.Errno(10052), // WSAENETRESET
	syscall.Errno(10053), // WSAECONNABORTED
	syscall.Errno(10054), // WSAECONNRESET
	syscall.Errno(10055), // WSAENOBUFS
	syscall.Errno(10057), // WSAENOTCONN
	syscall.Errno(10058), // WSAESHUTDOWN
	syscall.Errno(10060), // WSAETIMEDOUT, whose Timeout method says false
	syscall.Errno(10061), // WSAECONNREFUSED
	syscall.Errno(10064), // WSAEHOSTDOWN
	syscall.Errno(10065), // WSAEHOSTUNREACH
}, systemErrnos...)
