package wire

import (
	"io"
	"net/http"

	"github.com/rebound/rebound/internal/safety"
)

// Send passes req to base, from beneath any wrappers that needed its GetBody. Where
// it can, it keeps net/http from resending, and makes the safe resends itself. t is
// the Trace of a write that must go once, or else nil. resets are base's, if known.
func Send(t *Trace, base *http.Transport, req *http.Request, resets *Resets) (*http.Response, error) {
	if t == nil {
		return base.RoundTrip(req)
	}
	t.resets.Store(resets)
	t.blind.Store(resets == nil || !resetsAreReported)
	switch {
	case !safety.HasBody(req) && t.log.mayUseHTTP2(base, req):
		return sendWhileLeftOut(t, base, guardBodyless(req), func() (*http.Request, error) { return guardBodyless(req), nil })
	case t.log.HideGetBody(base, req):
		return sendWhileLeftOut(t, base, withBody(req, req.Body), func() (*http.Request, error) {
			body, err := req.GetBody()
			return withBody(req, body), err
		})
	}
	return base.RoundTrip(req)
}

func sendWhileLeftOut(t *Trace, base *http.Transport, req *http.Request, again func() (*http.Request, error)) (*http.Response, error) {
	for sends := 1; ; sends++ {
		resp, err := base.RoundTrip(req)
		if err == nil || sends == MaxSends || !t.LeftOut(err) {
			return resp, err
		}
		var failed error
		if req, failed = again(); failed != nil {
			return nil, err
		}
		t.Forget()
	}
}

// withBody returns a copy of req that has only this one body.
func withBody(req *http.Request, body io.ReadCloser) *http.Request {
	out := *req
	out.Body, out.GetBody = body, nil
	return &out
}
