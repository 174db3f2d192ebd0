package fetch

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
	"github.com/rebound/rebound/internal/safety"
)

// A hop is the request to one URL: the first, or where a redirect leads.
type hop struct {
	*options
	header http.Header // from -H

	target *url.URL
	verb   string
	body   *io.SectionReader // nil if there is none
}

func firstHop(o *options, store *spool.Spool) (h hop, err error) {
	h = hop{options: o, target: o.url, verb: http.MethodGet}
	if h.header, err = parseHeaders(o.headers); err != nil {
		return h, err
	}
	if h.body, err = loadBody(o, store); err != nil {
		return h, err
	}
	switch {
	case o.method != "":
		h.verb = o.method
	case o.upload != "":
		h.verb = http.MethodPut
	case h.body != nil:
		h.verb = http.MethodPost
	}
	return h, h.checkFraming()
}

// checkFraming refuses a -H that net/http would silently overrule.
func (h hop) checkFraming() error {
	if _, given := h.header["Host"]; given && h.header.Get("Host") == "" {
		return exit.Usagef("-H: Host cannot be left out")
	}
	if length := h.header.Get("Content-Length"); length != "" && length != strconv.FormatInt(h.size(), 10) {
		return exit.Usagef("-H: Content-Length differs from the body's %d bytes", h.size())
	}
	if coding := h.header.Get("Transfer-Encoding"); coding != "" && !strings.EqualFold(coding, "chunked") {
		return exit.Usagef("-H: the only Transfer-Encoding is chunked")
	}
	return nil
}

func (h hop) size() int64 {
	if h.body == nil {
		return 0
	}
	return h.body.Size()
}

func (h hop) request(ctx context.Context, out *console.Console) *http.Request {
	req := &http.Request{Method: h.verb, URL: h.target, Header: h.defaultHeader()}
	given, user := maps.Clone(h.header), h.target.User
	if sameOrigin(h.target, h.url) {
		user = cmp.Or(h.user, user, h.url.User)
		req.Host = given.Get("Host")
	} else {
		given.Del("Authorization")
		given.Del("Proxy-Authorization")
		given.Del("Cookie")
	}
	if user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(req.Header, given)
	// Deleted, not left empty: an Idempotency-Key with no values would count as one.
	maps.DeleteFunc(req.Header, func(_ string, values []string) bool { return len(values) == 0 })
	// net/http takes an empty User-Agent for none, and none for its own.
	if agent, ok := req.Header["User-Agent"]; !ok {
		req.Header.Set("User-Agent", "")
	} else if agent[0] == "" {
		req.Header.Set("User-Agent", " ")
	}

	if size := h.size(); size > 0 {
		req.Body = meteredBody{io.NewSectionReader(h.body, 0, size), out.Meter("sending", size)}
		req.ContentLength = size
		if req.Header.Get("Transfer-Encoding") != "" {
			req.ContentLength = -1
		}
	}
	for _, framing := range []string{"Host", "Content-Length", "Transfer-Encoding"} {
		req.Header.Del(framing)
	}
	return req.WithContext(ctx)
}

func (h hop) defaultHeader() http.Header {
	header := http.Header{"User-Agent": {"rebound/" + strings.Trim(flags.Version(), "(v)")}, "Accept": {"*/*"}}
	contentType := "application/x-www-form-urlencoded"
	if slices.ContainsFunc(h.data, func(part dataPart) bool { return part.kind == jsonData }) {
		contentType = "application/json"
		header.Set("Accept", contentType)
	}
	if h.body != nil && len(h.data) > 0 {
		header.Set("Content-Type", contentType)
	}
	return header
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified && resp.Header.Get("Location") != ""
}

// redirected returns the hop that resp leads to. Where curl would repeat the
// method of -X without its body, this sends either all of the request or a GET:
// an empty PUT erases, and a second POST duplicates.
func (h hop) redirected(resp *http.Response) (next hop, err error) {
	next = h
	if next.target, err = resolve(h.target, resp.Header.Get("Location")); err != nil {
		return next, err
	}
	var get bool
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently:
		get = h.verb == http.MethodPost && h.method == ""
	case http.StatusSeeOther:
		get = h.verb != http.MethodHead
	default: // many servers answer 302 once they have done the work
		get = !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete}, h.verb)
	}
	if get {
		next.verb, next.body = http.MethodGet, nil
	}
	return next, nil
}

// plainWrite reports a request that could be applied twice if it were sent twice.
func (h hop) plainWrite() bool {
	sent := maps.Clone(h.header)
	maps.DeleteFunc(sent, func(_ string, values []string) bool { return len(values) == 0 })
	return !h.policy.AssumeIdempotent && !safety.Idempotent(h.verb, sent)
}
