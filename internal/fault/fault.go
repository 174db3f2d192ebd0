// Package fault tells which errors are transient, joins errors without changing what
// they match, and makes their text fit for a log.
package fault

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"slices"
)

// Transient reports whether err is known to be a transient fault. A proxy's
// refusal is left to [ConnectStatus], since that depends on the policy.
func Transient(err error) bool {
	if badCertificate(err) || hasText(err, lastingTexts) {
		return false
	}
	return TimedOut(err) ||
		is[*net.DNSError](err) || // "no such host" too: names vanish during a deploy
		connectionFailed(err) ||
		hasText(err, transientTexts) ||
		streamReset(err) ||
		cutInHeaders(err)
}

// TimedOut reports whether err is a timeout.
func TimedOut(err error) bool {
	var s *sequence
	if errors.As(err, &s) {
		return s.Timeout() // not that of the failure before
	}
	var t interface{ Timeout() bool }
	return errors.As(err, &t) && t.Timeout() ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// Handshake reports whether err is a TLS failure that no retry at the same server
// would mend: a bad certificate, an alert, or a port that does not speak TLS.
func Handshake(err error) bool {
	return !Transient(err) && (badCertificate(err) || is[tls.RecordHeaderError](err) || hasText(err, []string{"tls: "}))
}

// Dialing reports whether err came before there was a connection.
func Dialing(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect") || is[*net.DNSError](err)
}

// badCertificate is asked first because QUIC wraps such an error together
// with net.ErrClosed.
func badCertificate(err error) bool {
	return is[*tls.CertificateVerificationError](err) || is[x509.UnknownAuthorityError](err) ||
		is[x509.HostnameError](err) || is[x509.CertificateInvalidError](err)
}

// connectionErrors are the ways, beside an errno, in which a lost connection shows.
var connectionErrors = []error{
	io.EOF, io.ErrUnexpectedEOF,
	net.ErrClosed, // a reset during an upload, as the writer sees it; a QUIC connection that ended
}

func connectionFailed(err error) bool {
	matches := func(target error) bool { return errors.Is(err, target) }
	if slices.ContainsFunc(connectionErrors, matches) || slices.ContainsFunc(transientErrnos, matches) {
		return true
	}
	// A server that restarts takes its Unix socket away.
	var op *net.OpError
	return errors.As(err, &op) && op.Net == "unix" && errors.Is(op, os.ErrNotExist)
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

func innermost(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	return err
}
