package pool

import (
	"net/http"

	"github.com/rebound/rebound/internal/wire"
)

// A Guard stands beneath wrappers where there is to be no Pool. It chooses no
// addresses, but like a Pool it keeps net/http from sending a write twice.
type Guard struct {
	Base   *http.Transport // nil means http.DefaultTransport, looked up on each call
	resets *wire.Resets
}

// NewGuard returns a Guard that also watches base, which is not yet in use, for resets.
func NewGuard(base *http.Transport) *Guard {
	g := &Guard{Base: base, resets: new(wire.Resets)}
	g.resets.Watch(base)
	return g
}

// RoundTrip passes req on.
func (g *Guard) RoundTrip(req *http.Request) (*http.Response, error) {
	base := g.base()
	s, _ := req.Context().Value(SteeringKey{}).(*Steering)
	if bare, ok := base.(*http.Transport); ok && s != nil && req.URL != nil {
		return wire.Send(s.Once, bare, req, g.resets)
	}
	return base.RoundTrip(req)
}

// CloseIdleConnections closes Base's, if it can.
func (g *Guard) CloseIdleConnections() {
	if idle, ok := g.base().(interface{ CloseIdleConnections() }); ok {
		idle.CloseIdleConnections()
	}
}

func (g *Guard) base() http.RoundTripper {
	if g.Base == nil {
		return http.DefaultTransport
	}
	return g.Base
}
