package resume

import (
	"net/http"
	"slices"
)

// A Head is as much of an answer's head as it takes to ask for the rest of its
// body in another process.
type Head struct {
	Status int
	Length int64 // of the body; -1 if none was declared
	Header http.Header
}

// HeadOf returns resp's Head. It reports false if no range could continue the body.
func HeadOf(resp *http.Response) (Head, bool) {
	h := Head{Status: resp.StatusCode, Length: resp.ContentLength, Header: http.Header{}}
	for _, name := range versionHeaders {
		if values := resp.Header[name]; len(values) > 0 {
			h.Header[name] = slices.Clone(values)
		}
	}
	return h, Possible(resp) && !resp.Uncompressed && h.From(0).tracker.canRange()
}

// A Rest is a stored body from some offset on. Unlike a Body it is only ever
// continued by a range, since nothing remembers the bytes before.
type Rest struct{ tracker Tracker }

// From returns the rest of h's body after offset bytes.
func (h Head) From(offset int64) *Rest {
	r := new(Rest)
	r.tracker.init(&http.Response{StatusCode: h.Status, ContentLength: h.Length, Header: h.Header}, false)
	r.tracker.delivered = offset
	r.tracker.broke()
	return r
}

// Request returns the request for r, given the original. It reports false if
// there can be none.
func (r *Rest) Request(req *http.Request) (*http.Request, bool) {
	req = r.tracker.Request(req)
	return req, r.tracker.Ranged()
}

// Join reports whether resp, the answer to Request, continues the stored body.
func (r *Rest) Join(resp *http.Response) bool {
	return resp.StatusCode == http.StatusPartialContent && r.tracker.join(resp, http.NoBody) == nil
}

// Extent returns where the joined answer ends, and where the whole body does. A
// server may send less than it was asked for.
func (r *Rest) Extent() (end, length int64) { return r.tracker.end, r.tracker.length }
