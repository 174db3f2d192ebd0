package endpoint

import (
	"net/http"
	"net/url"
)

// Move points req, a copy of a request that lies under from, at to.
func Move(req *http.Request, from, to *Entry) {
	if Host(&url.URL{Scheme: from.scheme, Host: req.Host}) == from.matches {
		req.Host = to.host
	}
	req.URL = moved(req.URL, from, to)
}

func moved(u *url.URL, from, to *Entry) *url.URL {
	m := *u
	m.Host, m.RawPath = to.host, to.prefix+u.EscapedPath()[len(from.prefix):]
	m.Path, _ = url.PathUnescape(m.RawPath) // both halves are valid, and meet at a slash
	return &m
}

// MoveBack makes the Location of a response mean the same to a caller that
// asked own. The response came from asking u, under answered.
func MoveBack(resp *http.Response, u *url.URL, answered, own *Entry) {
	written := resp.Header.Get("Location")
	if written == "" {
		return
	}
	base := *u
	base.User = nil // or it would be copied into the header
	location, err := base.Parse(written)
	if err != nil {
		return
	}
	if answered.covers(location, Host(location)) {
		location = moved(location, answered, own)
	}
	resp.Header = resp.Header.Clone() // a mock or a cache may hand out one map twice
	resp.Header.Set("Location", location.String())
}
