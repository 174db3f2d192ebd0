package rebound

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/resume"
	"github.com/rebound/rebound/internal/safety"
)

// A call is one request's way through its attempts.
type call struct {
	retrier
	transport *Transport
	base      http.RoundTripper
	out       *http.Request // what the attempts copy: the caller's, or a resume's
	body      *replay.Body
	*route    // may be nil

	next *attempt // admitted, and not yet judged
	last *attempt // judged; its response stays open until the next is sent

	first    attempt
	trailers bool      // the request has some, whose map its body's feeder may be writing
	download *download // nil if the response is not to be resumed
}

func (t *Transport) newCall(req *http.Request) *call {
	s := t.settings(req)
	c := allocCall(req, s)
	c.transport, c.base, c.out = t, t.base(), req
	c.settings, c.ctx, c.req, c.start = s, req.Context(), req, time.Now()
	c.cancel = req.Cancel //nolint:staticcheck // deprecated, but http.Client still sets it
	c.trailers = len(req.Trailer) > 0
	if c.body == nil {
		c.body = noBody
	} else {
		c.body.Init(req, s.bufferLimit)
	}
	return c
}

// allocCall makes all that a success needs in one allocation. Its size is much of
// the cost of a call, so what only a failure needs is behind pointers.
func allocCall(req *http.Request, s *settings) *call {
	switch {
	case !safety.ReadOnly(req.Method) || safety.HasBody(req):
		all := new(struct {
			call   call
			body   replay.Body
			upload upload
		})
		all.call.body, all.call.first.upload = &all.body, &all.upload
		return &all.call
	case !s.policy.DisableResume && resume.Repeatable(req):
		both := new(struct {
			call     call
			download download
		})
		both.call.download = &both.download
		return &both.call
	}
	return new(call)
}

// check returns why the call cannot be made at all, if it cannot.
func (c *call) check() error {
	switch {
	case c.invalid != nil:
		return c.invalid
	case c.req.URL == nil:
		return errors.New("rebound: nil Request.URL")
	case c.base == http.RoundTripper(c.transport):
		return errors.New("rebound: the Transport is its own Base; one that replaces http.DefaultTransport needs Base set to the old one")
	}
	return nil
}

// sequel returns a call that helps to finish c's response body. req has no body.
func (c *call) sequel(ctx context.Context, req *http.Request, preferred *endpoint.Entry) *call {
	s := &call{
		retrier:   retrier{settings: c.settings, ctx: ctx, cancel: c.cancel, req: req, start: time.Now(), resuming: true},
		transport: c.transport, base: c.base, out: req, body: noBody,
	}
	s.findSites(c.endpoints.Match(req.URL), preferred)
	return s
}

// broke makes a break in the response body the call's last outcome.
func (c *call) broke(err error) {
	c.last = &attempt{call: c, outcome: outcome{err: err}}
	c.last.judge()
	c.note(&c.last.outcome)
}

// discardAllBut ends every attempt but the one whose response is returned.
func (c *call) discardAllBut(returned *http.Response) {
	c.next.discard()
	if returned == nil {
		c.last.discard()
	}
}
