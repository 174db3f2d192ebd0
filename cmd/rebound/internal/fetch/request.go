package fetch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/payload"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// maxQuery bounds the data that -G puts in the URL.
const maxQuery = 1 << 20

// A hop is the request to one URL: the first, a mirror, or where a redirect leads.
type hop struct {
	*options
	header http.Header   // from the flags
	origin *url.URL      // where credentials may go
	login  *url.Userinfo // for the origin
	mirror bool

	target      *url.URL
	verb        string
	body        *io.SectionReader // nil if there is none
	contentType string            // of the body, unless -H says otherwise
	via         *http.Response    // the redirect that led here
}

func firstHop(o *options, given givenHeaders, store *spool.Spool) (h hop, err error) {
	header := given.Header
	h = hop{options: o, header: header, origin: o.url, login: cmp.Or(o.user, o.url.User), target: o.url, verb: o.verb()}
	switch {
	case o.upload != "":
		h.body, err = payload.Join([]payload.Part{{Kind: payload.Upload, Text: o.upload}}, store)
	case len(o.fields) > 0:
		h.body, h.contentType, err = payload.Form(o.fields, header.Get("Content-Type"), given.places["Content-Type"], store)
		if header.Get("Content-Type") != "" {
			header.Del("Content-Type") // the form's has the boundary too
		}
	case len(o.data) > 0:
		h.body, err = payload.Join(o.data, store)
		if h.contentType = "application/x-www-form-urlencoded"; h.sendsJSON() {
			h.contentType = "application/json"
		}
		if err == nil && o.get {
			err = h.moveBodyToQuery()
		}
	}
	if err != nil {
		return h, err
	}
	return h, h.checkFraming(given.places)
}

func (h *hop) moveBodyToQuery() error {
	if h.size() > maxQuery {
		return exit.Usagef("-G: the data is larger than 1 MiB")
	}
	query, err := io.ReadAll(h.body)
	if err != nil {
		return fmt.Errorf("-G: %w", err)
	}
	if err := urls.AddQuery(h.target, string(query)); err != nil {
		return exit.Usagef("-G: %v; use --data-urlencode", err)
	}
	h.body = nil
	return nil
}

// forMirrors are the headers that only choose what is sent back. Any other may
// be a credential, since each API has a name of its own for that.
var forMirrors = []string{
	"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control", "Pragma", "Range", "User-Agent",
	"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
}

// atMirror returns the first hop to a mirror, which has only the credentials
// in its own URL.
func (h hop) atMirror(u *url.URL) hop {
	h.origin, h.login, h.target, h.mirror = u, u.User, u, true
	h.header = maps.Clone(h.header)
	maps.DeleteFunc(h.header, func(name string, _ []string) bool { return !slices.Contains(forMirrors, name) })
	return h
}

// checkFraming refuses a -H that net/http would silently overrule.
func (h hop) checkFraming(places map[string]string) error {
	if _, given := h.header["Host"]; given && h.header.Get("Host") == "" {
		return exit.Usagef("%s: Host cannot be left out", places["Host"])
	}
	if length := h.header.Get("Content-Length"); length != "" && length != strconv.FormatInt(h.size(), 10) {
		return exit.Usagef("%s: Content-Length differs from the body's %d bytes", places["Content-Length"], h.size())
	}
	if coding := h.header.Get("Transfer-Encoding"); coding != "" && !strings.EqualFold(coding, "chunked") {
		return exit.Usagef("%s: the only Transfer-Encoding is chunked", places["Transfer-Encoding"])
	}
	return nil
}

func (h hop) size() int64 {
	if h.body == nil {
		return 0
	}
	return h.body.Size()
}

func (h hop) sendsJSON() bool {
	return slices.ContainsFunc(h.data, func(part payload.Part) bool { return part.Kind == payload.JSON })
}

// request returns the hop's request. Its body tells report how far it has been read.
func (h hop) request(report func(position int64)) *http.Request {
	// By Response the library finds the hop that can renew an expired link.
	req := &http.Request{Method: h.verb, URL: h.target, Header: h.defaultHeader(), Response: h.via}
	given, user := maps.Clone(h.header), h.target.User
	if urls.SameOrigin(h.target, h.origin) {
		if user == nil || h.user != nil && !h.mirror {
			user = h.login
		}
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
	if h.via != nil && h.headers.autoReferer {
		req.Header.Set("Referer", urls.Text(h.via.Request.URL))
	}
	// Deleted, not left empty: an Idempotency-Key with no values would count as one.
	maps.DeleteFunc(req.Header, func(_ string, values []string) bool { return len(values) == 0 })
	// net/http takes an empty User-Agent for none, and none for its own.
	if agent, ok := req.Header["User-Agent"]; !ok {
		req.Header.Set("User-Agent", "")
	} else if agent[0] == "" {
		req.Header.Set("User-Agent", " ")
	}

	if size := h.size(); size > 0 {
		req.Body = meteredBody{io.NewSectionReader(h.body, 0, size), report}
		req.ContentLength = size
		if req.Header.Get("Transfer-Encoding") != "" {
			req.ContentLength = -1
		}
	}
	for _, framing := range []string{"Host", "Content-Length", "Transfer-Encoding"} {
		req.Header.Del(framing)
	}
	return req
}

func (h hop) defaultHeader() http.Header {
	header := http.Header{"User-Agent": {"rebound/" + strings.Trim(flags.Version(), "(v)")}, "Accept": {"*/*"}}
	if h.sendsJSON() {
		header.Set("Accept", "application/json")
	}
	if h.body != nil && h.contentType != "" {
		header.Set("Content-Type", h.contentType)
	}
	if h.compressed {
		header.Set("Accept-Encoding", "deflate, gzip")
	}
	return header
}

// A meteredBody is a request body that can seek, which is how it is replayed.
// With GetBody instead, net/http would resend a POST on its own authority.
type meteredBody struct {
	*io.SectionReader
	report func(position int64)
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.SectionReader.Read(p)
	position, _ := b.Seek(0, io.SeekCurrent)
	b.report(position)
	return n, err
}

func (meteredBody) Close() error { return nil }
