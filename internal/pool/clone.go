package pool

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"
)

// Copy returns a transport that has base's settings, and none of its connections.
// Its dialer may be replaced without a change of protocol.
func Copy(base *http.Transport) *http.Transport {
	t := base.Clone() // which also has base decide whether it speaks HTTP/2
	if base.TLSNextProto["h2"] != nil {
		// That hook would hand the copy's connections to base.
		t.TLSNextProto, t.ForceAttemptHTTP2 = nil, true
	}
	if dial := t.Dial; t.DialContext == nil && dial != nil { //nolint:staticcheck // deprecated, but it may hold a guard
		t.DialContext = func(_ context.Context, network, addr string) (net.Conn, error) { return dial(network, addr) }
	} else if t.DialContext == nil {
		t.DialContext = new(net.Dialer).DialContext
	}
	return t
}

// clone returns a transport for one backend. That can end, and its idle
// connections must then not last for ever.
func clone(shared *http.Transport) *http.Transport {
	t := Copy(shared)
	t.IdleConnTimeout = cmp.Or(t.IdleConnTimeout, 90*time.Second)
	return t
}
