package resume

import (
	"net/http"
	"strings"
)

// Issuer returns the request whose redirect led to req, if resp suggests that
// req's link has expired and if that request can be made again. Otherwise it
// returns nil.
func Issuer(req *http.Request, resp *http.Response) *http.Request {
	if resp == nil {
		return nil
	}
	switch resp.StatusCode { // signed links expire with each of these
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		if hop := req.Response; hop != nil && hop.Request != nil && hop.Request.URL != nil && Repeatable(hop.Request) {
			return hop.Request
		}
	}
	return nil
}

// Renewed returns req with the link that its issuer's new answer gives, or nil
// unless that differs in its query alone. req's headers were chosen for its
// host, and must go to no other.
func Renewed(req, issuer *http.Request, answer *http.Response) *http.Request {
	location := answer.Header.Get("Location")
	link, err := issuer.URL.Parse(location)
	if answer.StatusCode/100 != 3 || location == "" || err != nil ||
		link.Scheme != req.URL.Scheme || !strings.EqualFold(link.Host, req.URL.Host) || link.EscapedPath() != req.URL.EscapedPath() {
		return nil
	}
	renewed := req.Clone(req.Context())
	renewed.URL.RawQuery = link.RawQuery
	return renewed
}
