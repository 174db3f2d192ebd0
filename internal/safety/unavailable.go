package safety

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// PageSize is how much of a 503's page Declined needs.
	PageSize = 1 << 10

	// A server that sheds load says so at once. A 503 that takes longer than
	// this is more likely a timeout, around a handler that is still running.
	promptly = time.Second
)

// An Unavailable is a 503 in answer to a write.
type Unavailable struct {
	Response *http.Response
	Page     []byte        // as much of its start as has come
	Seen     bool          // that is PageSize bytes, or the whole page
	Delay    time.Duration // from the end of the upload to the headers
	Hinted   bool          // it says when to come back
}

// Declined reports whether the write was turned away before any work. Neither
// time nor a hint can tell that alone: Varnish's 503 for a backend that died
// after the work comes at once with Retry-After, and haproxy's harmless one
// takes three seconds. So what a proxy says of itself comes first.
func (u Unavailable) Declined() bool {
	page, seen := u.unpacked()
	text := u.Response.Status + "\n" + string(page)
	says := func(phrase string) bool { return strings.Contains(text, phrase) }
	switch unsent, sent := proxyErrors(u.Response.Header); {
	case sent || says(envoyRetried):
		return false
	case unsent || slices.ContainsFunc(unsentPhrases, says):
		return true
	case slices.ContainsFunc(sentPhrases, says) || u.Response.Header.Get("Server") == "Varnish": // its own page, however styled
		return false
	case !seen: // what is missing may have been one of those
		return false
	}
	return u.Delay <= promptly || u.Hinted
}

// unpacked returns the start of the page as text, and whether all of that was
// seen. net/http leaves a page packed if the caller set Accept-Encoding.
func (u Unavailable) unpacked() (page []byte, seen bool) {
	switch coding := strings.ToLower(u.Response.Header.Get("Content-Encoding")); {
	case coding == "" || coding == "identity" || len(u.Page) == 0:
		return u.Page, u.Seen
	case coding != "gzip":
		return nil, false
	}
	r, err := gzip.NewReader(bytes.NewReader(u.Page))
	if err == nil {
		page, err = io.ReadAll(io.LimitReader(r, PageSize))
	}
	return page, err == nil
}

// envoyRetried precedes a reason that speaks only of Envoy's last try.
const envoyRetried = "retried and the latest reset reason"

// unsentPhrases are in the pages of proxies that never passed the request on.
var unsentPhrases = []string{
	"No server is available to handle this request", // haproxy

	// Envoy
	"no healthy upstream",
	"reset reason: overflow",
	"reset reason: connection timeout",
	"reset reason: connection failure",
	"reset reason: local connection failure",
	"reset reason: remote connection failure",
}

// sentPhrases are in the pages that also come after it was passed on.
var sentPhrases = []string{
	"<title>Timeout</title>", // http.TimeoutHandler
	"Backend fetch failed",   // Varnish
	"herokucdn.com/error-pages/application-error.html",
	"upstream connect error or disconnect/reset before headers", "reset reason:", // Envoy
	"backend read error", "first byte timeout", // Fastly
}

// proxyErrors reports whether some proxy in Proxy-Status (RFC 9209) failed
// before it sent the request on, and whether some may have failed after.
func proxyErrors(h http.Header) (unsent, sent bool) {
	params := strings.Join(h["Proxy-Status"], ",")
	for param := range strings.FieldsFuncSeq(params, func(r rune) bool { return r == ',' || r == ';' }) {
		kind, ok := strings.CutPrefix(strings.TrimSpace(param), "error=")
		if !ok {
			continue
		}
		switch strings.Trim(kind, `"`) {
		case "proxy_internal_response": // says only who wrote the page
		case "dns_timeout", "dns_error", "destination_not_found", "destination_unavailable",
			"destination_ip_prohibited", "destination_ip_unroutable", "connection_refused", "connection_timeout",
			"connection_limit_reached", "tls_certificate_error", "http_request_denied":
			unsent = true
		default:
			sent = true
		}
	}
	return unsent, sent
}
