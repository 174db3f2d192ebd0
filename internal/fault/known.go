package fault

import (
	"slices"
	"strconv"
	"strings"
)

// transientTexts are the transient faults that are reported by their text alone.
// Each is pinned by a test that provokes the real error or, where that takes
// a race inside net/http, finds the text in Go's source.
var transientTexts = []string{
	// HTTP/1.1
	"http: server closed idle connection",
	"http: CloseIdleConnections called",
	"http: idle connection timeout",
	"http: putIdleConn",
	"readLoopPeekFailLocked", // bytes came on a connection that was thought idle
	"http: unexpected EOF reading trailer",
	"http: suspiciously long trailer", // the connection was cut in the trailer
	cannotRewind,

	// HTTP/2, net/http's and x/net's
	"http2: server sent GOAWAY",
	"http2: Transport received",
	cannotRetry,
	"http2: client conn", // lost, closed, force closed, not usable, could not be established
	"http2: no cached connection",
	"connection error: PROTOCOL_ERROR", // these end every stream, the blameless too
	"connection error: FLOW_CONTROL_ERROR",
	"connection error: COMPRESSION_ERROR",

	// TLS: a record that was damaged on its way, seen from either end, and a peer in trouble
	"tls: bad record MAC",
	"tls: record overflow",
	"tls: oversized record",
	"tls: received record with version",
	"remote error: tls: internal error",
	"remote error: tls: user canceled",

	// A SOCKS5 proxy's replies, but for those that say "not allowed" or "not supported"
	"unknown error general SOCKS server failure",
	"unknown error network unreachable",
	"unknown error host unreachable",
	"unknown error connection refused",
	"unknown error TTL expired",

	// HTTP/3, as quic-go words it
	"H3_NO_ERROR",
	"H3_INTERNAL_ERROR",
	"H3_EXCESSIVE_LOAD",
	"H3_REQUEST_REJECTED",
	"H3_REQUEST_CANCELLED",
}

// lastingTexts are quic-go's for a peer that we cannot talk to. They would pass
// for a lost connection, since they match net.ErrClosed.
var lastingTexts = []string{"CRYPTO_ERROR", "no compatible QUIC version", "H3_VERSION_FALLBACK"}

// texts returns err's text and, since a wrapper may hide it, its cause's.
func texts(err error) string { return err.Error() + "\n" + innermost(err).Error() }

func hasText(err error, known []string) bool {
	// Of the TLS alerts that QUIC carries, internal_error is the one that passes.
	text := strings.ReplaceAll(texts(err), "CRYPTO_ERROR 0x150", "")
	return slices.ContainsFunc(known, func(k string) bool { return strings.Contains(text, k) })
}

// streamReset reads "stream error: stream ID 1; CODE; cause". x/net's error has
// the same text as net/http's, but no As method.
func streamReset(err error) bool {
	_, rest, found := strings.Cut(texts(err), "stream error: stream ID ")
	_, code, _ := strings.Cut(rest, "; ")
	switch {
	case !found, strings.HasPrefix(code, "HTTP_1_1_REQUIRED"), strings.HasPrefix(code, "INADEQUATE_SECURITY"):
		return false
	case strings.HasPrefix(code, "PROTOCOL_ERROR"):
		return strings.HasPrefix(code, "PROTOCOL_ERROR; received from peer") // our own is a malformed response
	}
	return true
}

// cutInHeaders recognises a connection that was cut in the middle of a line of
// the response's head. net/http parses the stump, and calls it malformed.
func cutInHeaders(err error) bool {
	text := innermost(err).Error()
	stumpOf := func(complaint string) (string, bool) {
		stump, found := strings.CutPrefix(text, complaint)
		if unquoted, err := strconv.Unquote(stump); err == nil { // Go 1.25.0 does not quote them all
			stump = unquoted
		}
		return stump, found
	}
	if stump, ok := stumpOf("malformed HTTP response "); ok {
		return strings.HasPrefix("HTTP/1.1", stump) || stump == "HTTP/1.0" //nolint:gocritic // the stump is the prefix
	}
	if stump, ok := stumpOf("malformed HTTP status code "); ok {
		return len(stump) < 3 && strings.Trim(stump, "0123456789") == "" || strings.HasSuffix(stump, "\r")
	}
	if stump, ok := stumpOf("malformed MIME header: missing colon: "); ok {
		return !strings.Contains(stump, " ")
	}
	stump, ok := stumpOf("malformed MIME header line: ")
	return ok && strings.HasSuffix(stump, "\r")
}

// Malformed reports whether err is net/http's refusal of a response's head.
func Malformed(err error) bool {
	return hasText(err, []string{"malformed ", "Content-Length", "transfer encoding"})
}

// Excluded reports that a server's graceful GOAWAY left out the request's
// stream, which it thereby promises not to have processed. REFUSED_STREAM makes
// the same promise, but haproxy sends it after the work.
func Excluded(err error) bool {
	const goAway = "http2: Transport received Server's graceful shutdown GOAWAY"
	text := innermost(err).Error()
	return text == goAway || strings.HasPrefix(text, cannotRetry+goAway+"]")
}

const cannotRetry = "http2: Transport: cannot retry err ["

// WithoutAdvice leaves only the cause in the text of HTTP/2's refusal to resend.
// Its advice, to define GetBody, would not help: that may have been hidden from it.
func WithoutAdvice(err error) error {
	if rest, found := strings.CutPrefix(err.Error(), cannotRetry); found {
		cause, _, _ := strings.Cut(rest, "] after ")
		return reworded{err, cause}
	}
	return err
}

type reworded struct {
	err  error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.err }

// Unused reports that HTTP/2 found its connection closed before opening a stream.
func Unused(err error) bool {
	text := innermost(err).Error()
	return text == "http2: client conn could not be established" || text == "http2: client conn not usable"
}

// CannotRewind reports that net/http had done with its connections, and would
// have tried another if the body had had GetBody.
func CannotRewind(err error) bool { return innermost(err).Error() == cannotRewind }

const cannotRewind = "net/http: cannot rewind body after connection loss"
