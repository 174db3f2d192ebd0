package wire

import (
	"context"
	"hash/maphash"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/safety"
)

const slots = 64

var seed = maphash.MakeSeed()

// Conns is what a Transport has seen of Base's connections: a few facts about
// up to 64 hosts, and the 64 connections that were last given out. The zero value
// is ready, and safe for concurrent use.
type Conns struct {
	http1 [slots]atomic.Uint64 // hosts that last answered https with HTTP/1; one may push another out

	mu   sync.Mutex
	uses [slots]use
}

// A use is what is known of one connection. Its times are Unix nanoseconds.
type use struct {
	key     uint64
	opened  int64 // zero unless its first request was seen
	given   int64 // when a write last got it
	retired bool  // a request asked to be its last
}

// replacedBy reports whether u has not been given out since next was opened.
// That shows nothing in its first second: a burst can overfill it before the
// server's limit is known.
func (u use) replacedBy(next use) bool {
	return u.given-u.opened >= int64(time.Second) && u.given <= next.opened
}

func (c *Conns) host(req *http.Request) (*atomic.Uint64, uint64) {
	key := maphash.String(seed, req.URL.Host)
	return &c.http1[key%slots], key
}

// Answered notes the protocol in which req was answered.
func (c *Conns) Answered(req *http.Request, resp *http.Response) {
	if req.URL.Scheme != "https" {
		return
	}
	if slot, key := c.host(req); resp.ProtoMajor != 1 {
		slot.CompareAndSwap(key, 0)
	} else if slot.Load() != key {
		slot.Store(key)
	}
}

// HideGetBody reports whether a write that must go once is better sent through
// base without its GetBody. HTTP/2 then says why it would have resent it, and
// does not. HTTP/1.1 resends only what it has not written, so it keeps GetBody,
// and so does any other Base, which may need it to sign the request.
func (c *Conns) HideGetBody(base http.RoundTripper, req *http.Request) bool {
	if steered, ok := base.(interface{ Shared() *http.Transport }); ok {
		base = steered.Shared() // its clones are alike
	}
	bare, ok := base.(*http.Transport)
	return ok && req.GetBody != nil && safety.HasBody(req) && c.mayUseHTTP2(bare, req)
}

func (c *Conns) mayUseHTTP2(base *http.Transport, req *http.Request) bool {
	if req.URL.Scheme != "https" {
		return base.Protocols != nil && base.Protocols.UnencryptedHTTP2() && !base.Protocols.HTTP1()
	}
	slot, key := c.host(req)
	return slot.Load() != key
}

// given notes that a request got a connection.
func (c *Conns) given(info httptrace.GotConnInfo, retires bool) {
	if info.Conn == nil {
		return
	}
	key, now := connKey(info.Conn), time.Now().UnixNano()
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.place(key)
	if u.key != key {
		*u = use{key: key}
	}
	if u.given, u.retired = now, u.retired || retires; !info.Reused {
		u.opened = now
	}
}

// place returns key's use, or else the one that was given out longest ago.
func (c *Conns) place(key uint64) *use {
	oldest := &c.uses[0]
	for i := range c.uses {
		if u := &c.uses[i]; u.key == key {
			return u
		} else if u.given < oldest.given {
			oldest = u
		}
	}
	return oldest
}

func (c *Conns) use(conn net.Conn) (_ use, known bool) {
	key := connKey(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.place(key); u.key == key {
		return *u, true
	}
	return use{}, false
}

func connKey(conn net.Conn) uint64 {
	if reflect.ValueOf(conn).Comparable() {
		return maphash.Comparable(seed, conn)
	}
	return maphash.String(seed, conn.LocalAddr().String()) // a dialer's wrapper, on which == would panic
}

// wentAway reports whether HTTP/2 is moving a request from one connection to
// another because of a GOAWAY, which left it out. The other cause is
// REFUSED_STREAM, which haproxy sends after the work. Where net/http cannot be made to
// say which it was, there is only this: after a GOAWAY a connection is never given out
// again, and is closed as soon as its other streams have ended.
func (c *Conns) wentAway(ctx context.Context, from, to net.Conn) bool {
	const settle, longest, poll = 100 * time.Millisecond, 2 * time.Second, time.Millisecond
	if connKey(from) == connKey(to) {
		return false
	}
	for began := time.Now(); ctx.Err() == nil; time.Sleep(poll) {
		old, known := c.use(from)
		next, _ := c.use(to)
		switch waited := time.Since(began); {
		case old.retired || !known: // so its closing shows nothing
			return false
		case from.SetWriteDeadline(time.Time{}) != nil: // it is closed
			return true
		case waited >= settle && old.replacedBy(next): // and a long stream keeps it open
			return true
		case waited >= longest:
			return false
		}
	}
	return false
}
