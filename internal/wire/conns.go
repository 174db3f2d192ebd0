package wire

import (
	"hash/maphash"
	"net/http"
	"sync/atomic"
)

var seed = maphash.MakeSeed()

// Protocols remembers up to 64 hosts that last answered https with HTTP/1. Its
// zero value knows none, and it is safe for concurrent use.
type Protocols struct{ http1 [64]atomic.Uint64 }

func (p *Protocols) slot(req *http.Request) (*atomic.Uint64, uint64) {
	key := maphash.String(seed, req.URL.Host)
	return &p.http1[key%uint64(len(p.http1))], key
}

// Record notes the protocol in which req was answered.
func (p *Protocols) Record(req *http.Request, resp *http.Response) {
	if req.URL.Scheme != "https" {
		return
	}
	if slot, key := p.slot(req); resp.ProtoMajor != 1 {
		slot.CompareAndSwap(key, 0)
	} else if slot.Load() != key {
		slot.Store(key)
	}
}

// HideGetBody reports whether a write that must go once is better sent through
// base without its GetBody. HTTP/2 then says why it would have resent it, and
// does not. HTTP/1.1 resends only what it has not written, so it keeps GetBody,
// and so does any other Base, which may need it to sign the request.
func (p *Protocols) HideGetBody(base http.RoundTripper, req *http.Request) bool {
	pool, ok := base.(*http.Transport)
	switch {
	case !ok || req.GetBody == nil:
		return false
	case req.URL.Scheme != "https":
		return pool.Protocols != nil && pool.Protocols.UnencryptedHTTP2() && !pool.Protocols.HTTP1()
	}
	slot, key := p.slot(req)
	return slot.Load() != key
}
