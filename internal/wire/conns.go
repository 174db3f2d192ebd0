package wire

import (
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
	reset [slots]atomic.Int64  // when a host last reset a write's stream, in Unix nanoseconds; hosts may share a slot

	mu   sync.Mutex
	uses [slots]use
}

// A use is what writes have shown of one connection.
type use struct {
	key     uint64
	opened  int64         // in Unix nanoseconds; zero unless its first request was seen
	given   int64         // likewise, when a write last got it
	setup   time.Duration // the longest that a write waited for it
	retired bool          // a request asked to be its last

	// When two of its streams began: the last that had an answer, and the first that HTTP/2 moved off it.
	answered, moved time.Time
	lasted          time.Duration // the longest that a stream was open before it was moved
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

// given notes that a request got a connection, which it had sought since that time.
func (c *Conns) given(info httptrace.GotConnInfo, retires bool, sought time.Time) {
	if info.Conn == nil {
		return
	}
	key, now := connKey(info.Conn), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.place(key)
	if u.key != key {
		*u = use{key: key}
	}
	u.given, u.retired, u.setup = now.UnixNano(), u.retired || retires, max(u.setup, now.Sub(sought))
	if !info.Reused {
		u.opened = u.given
	}
}

// streamAnswered notes an answer to the stream that began on conn at that time.
func (c *Conns) streamAnswered(conn net.Conn, began time.Time) {
	c.edit(conn, func(u *use) {
		if began.After(u.answered) {
			u.answered = began
		}
	})
}

// streamMoved notes that HTTP/2 ended a stream on conn, to send its request again.
func (c *Conns) streamMoved(conn net.Conn, began, ended time.Time) {
	c.edit(conn, func(u *use) {
		if u.lasted = max(u.lasted, ended.Sub(began)); u.moved.IsZero() || began.Before(u.moved) {
			u.moved = began
		}
	})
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

// edit calls f with conn's use, if that is still known.
func (c *Conns) edit(conn net.Conn, f func(*use)) {
	key := connKey(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.place(key); u.key == key {
		f(u)
	}
}

func (c *Conns) use(conn net.Conn) (found use, known bool) {
	c.edit(conn, func(u *use) { found, known = *u, true })
	return found, known
}

func connKey(conn net.Conn) uint64 {
	if reflect.ValueOf(conn).Comparable() {
		return maphash.Comparable(seed, conn)
	}
	return maphash.String(seed, conn.LocalAddr().String()) // a dialer's wrapper, on which == would panic
}
