// Package safety knows which requests can be sent twice without harm, and by
// which statuses a server says that it did no work.
package safety

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// ReadOnly reports whether IANA's registry calls the method safe. PRI is left
// out: it only opens an HTTP/2 connection.
func ReadOnly(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace,
		"QUERY", "PROPFIND", "REPORT", "SEARCH":
		return true
	}
	return false
}

// Idempotent reports whether a request can be sent again even if it was applied.
func Idempotent(method string, h http.Header) bool {
	return IdempotentMethod(method) || Keyed(h)
}

// IdempotentMethod is Idempotent for a request without a key.
func IdempotentMethod(method string) bool {
	return ReadOnly(method) || method == http.MethodPut || method == http.MethodDelete
}

var keyNames = []string{"Idempotency-Key", "X-Idempotency-Key"}

// Keyed reports whether h has an idempotency key. A blank key protects nothing.
// A key with no values at all is net/http's way to mark a request idempotent
// without sending the header.
func Keyed(h http.Header) bool {
	for name, values := range h {
		if oneOf(name, keyNames...) && (len(values) == 0 || strings.Trim(values[0], "\" \t") != "") {
			return true
		}
	}
	return false
}

// HideBlankKeys returns the header for a request that is not Keyed. net/http
// resends whatever has a key, blank or not, unless its name is in lower case.
func HideBlankKeys(h http.Header) http.Header {
	for _, name := range keyNames {
		if values, ok := h[name]; ok {
			h = h.Clone()
			delete(h, name)
			h[strings.ToLower(name)] = values
		}
	}
	return h
}

// Conditional reports whether req has a precondition: If-Match and its kin, or
// a vendor's, such as x-goog-if-generation-match or ?ifGenerationMatch=0.
func Conditional(req *http.Request) bool {
	for name := range req.Header {
		if strings.Contains("-"+strings.ToLower(name)+"-", "-if-") {
			return true
		}
	}
	return strings.Contains(req.URL.RawQuery, "if") && precondition.MatchString(req.URL.RawQuery)
}

// precondition matches keys such as ifGenerationMatch and if_seq_no, and not iface or ifName.
var precondition = regexp.MustCompile(`(?:^|&)if(?i:[\w-]*(?:match|modified|exist|absent|seq_no|version|revision|etag))`)

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// Upgrade reports whether req asks to take its connection over.
func Upgrade(req *http.Request) bool {
	return req.Method == http.MethodConnect || len(req.Header["Upgrade"]) > 0
}

// LongPoll reports whether req may be meant to wait. A second one could end the
// first, or take its message.
func LongPoll(req *http.Request) bool {
	text := slices.Concat([]string{req.URL.Path, req.URL.Opaque, req.URL.RawQuery}, req.Header["Prefer"], req.Header["Accept"])
	return waitingWords.MatchString(strings.Join(text, " "))
}

var waitingWords = regexp.MustCompile(`(?i)wait|watch|poll|timeout|event-stream`)

// EventStream reports whether a response with header h is a stream of server-sent events.
func EventStream(h http.Header) bool {
	const name = "text/event-stream"
	values := h["Content-Type"]
	return len(values) > 0 && len(values[0]) >= len(name) && strings.EqualFold(values[0][:len(name)], name)
}

// NotHandled reports the statuses by which a server says that it did no work.
// 408 is not one: timeout middleware sends it while the handler runs on. Nor is
// every 503; see [Unavailable].
func NotHandled(status int) bool {
	switch status {
	case http.StatusMisdirectedRequest, http.StatusTooEarly, http.StatusTooManyRequests, overloaded:
		return true
	}
	return false
}

// overloaded is Anthropic's status for a server that is too busy.
const overloaded = 529

// Overloaded reports the statuses by which a server asks for fewer requests.
func Overloaded(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == overloaded
}

// NeverRetried reports the statuses that no policy can retry: repeating them
// fixes nothing, and gets accounts locked.
func NeverRetried(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return true
	}
	return false
}

// oneOf also finds a header that was put in the map in another case.
func oneOf(name string, names ...string) bool {
	for _, n := range names {
		if strings.EqualFold(name, n) {
			return true
		}
	}
	return false
}
