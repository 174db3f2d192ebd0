//go:build !go1.27

package wire

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
)

const resetsAreReported = false

// guardBodyless returns a copy of req, which has no body, that HTTP/2 will not
// resend. It fails instead, and says why it would have.
//
// HTTP/2 does that only for a body, and an empty one would cost the request its
// Content-Length. So the copy gets one as its headers are written, which is too late
// to be sent. From Go 1.27 HTTP/2 does not see that change, and Resets does the job.
func guardBodyless(req *http.Request) *http.Request {
	g := &guard{Context: req.Context()}
	g.req = req.WithContext(httptrace.WithClientTrace(g, &httptrace.ClientTrace{WroteHeaderField: g.wroteField}))
	g.req.GetBody = nil
	if req.Cancel != nil { //nolint:staticcheck // deprecated, but http.Client still sets it
		g.req.Cancel = g.relay(req.Cancel) //nolint:staticcheck // likewise
	}
	return g.req
}

// A guard keeps that change from racing with RoundTrip, which looks at the body again
// after the headers have gone, or after a cancellation. So none is seen until the
// change has been made or called off.
type guard struct {
	context.Context
	req    *http.Request
	change sync.Once
}

func (g *guard) wroteField(name string, _ []string) {
	if name == ":authority" {
		g.change.Do(func() { g.req.Body = io.NopCloser(http.NoBody) })
	}
}

func (g *guard) callOff() { g.change.Do(func() {}) }

// Err is the first thing that HTTP/2 calls when the context has ended.
func (g *guard) Err() error {
	err := g.Context.Err()
	if err != nil {
		g.callOff()
	}
	return err
}

func (g *guard) relay(cancel <-chan struct{}) <-chan struct{} {
	relayed := make(chan struct{})
	go func() {
		select {
		case <-cancel:
			g.callOff()
			close(relayed)
		case <-g.Done():
		}
	}()
	return relayed
}
