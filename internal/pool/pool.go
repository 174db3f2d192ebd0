// Package pool lets attempts choose among the addresses of a host.
//
// Requests go through one shared transport, as they would without it. Beside
// that it keeps a clone for each address in use, whose dialer is pinned to that
// address. It has no goroutine or timer, except during a lookup or a dial.
package pool

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rebound/rebound/internal/wire"
)

// Past either bound, a name that has long been unused is forgotten. Its requests
// go through the shared transport, and a new dial makes it known again.
const (
	maxNames  = 4096
	maxCloned = 160 // names that have transports of their own
)

// A Pool is an http.RoundTripper. It is safe for concurrent use.
type Pool struct {
	shared *http.Transport
	dial   Dial // that shared had
	lookup Lookup
	closer closer
	resets wire.Resets

	mu     sync.RWMutex
	names  map[key]*name
	cloned map[key]*name
}

type key struct{ host, port string }

func keyOf(u *url.URL) key {
	k := key{strings.ToLower(u.Hostname()), u.Port()}
	if k.port == "" && u.Scheme == "https" {
		k.port = "443"
	} else if k.port == "" {
		k.port = "80"
	}
	return k
}

func (k key) is(addr string) bool { return strings.EqualFold(addr, net.JoinHostPort(k.host, k.port)) }

// New returns a Pool over shared, and wraps that one's DialContext, which is not
// nil. If the dialer is replaced later, the Pool only passes requests on. If it
// is wrapped, the wrapper sees the name on every dial.
func New(shared *http.Transport, lookup Lookup) *Pool {
	p := &Pool{shared: shared, dial: shared.DialContext, lookup: lookup, names: map[key]*name{}, cloned: map[key]*name{}}
	p.closer.shared, shared.DialContext = shared, p.dialContext
	p.resets.Watch(shared)
	return p
}

// Shared returns the transport that was given to New.
func (p *Pool) Shared() *http.Transport { return p.shared }

// RoundTrip sends req where the Steering in its context asks, if it has one.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	s, _ := req.Context().Value(SteeringKey{}).(*Steering)
	if s == nil || req.URL == nil {
		return p.shared.RoundTrip(req)
	}
	if req.URL.Host != s.Host { // it may still be the attempt's write, which a wrapper has rerouted
		return wire.Send(s.Once, p.shared, req, &p.resets)
	}
	s.closer.Store(&p.closer)
	k := keyOf(req.URL)
	n := p.find(k)
	if n == nil || p.proxied(req) {
		return wire.Send(s.Once, p.shared, req, &p.resets)
	}
	if tried := s.past().tried; len(tried) > 0 {
		n.awaitList(req.Context(), tried)
	}
	b, t, failing := p.pick(k, n, s)
	if s.Retires && !failing {
		req = req.WithContext(req.Context())
		req.Close = false
	}

	var resp *http.Response
	var err error
	defer func(began time.Time) { p.finish(n, s, b, t, resp, began) }(time.Now())
	resp, err = wire.Send(s.Once, t, req, &p.resets)
	return resp, err
}

func (p *Pool) find(k key) *name {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.names[k]
}

func (p *Pool) proxied(req *http.Request) bool {
	if p.shared.Proxy == nil {
		return false
	}
	proxy, err := p.shared.Proxy(req)
	return proxy != nil || err != nil
}

// pick returns the backend for s, its transport, and whether its last call failed.
func (p *Pool) pick(k key, n *name, s *Steering) (b *backend, t *http.Transport, failing bool) {
	n.mu.Lock()
	n.used = time.Now()
	n.refresh(s.Balance, n.used)
	b = n.choose(s.past(), s.Balance, n.used)
	b.load.InFlight++
	fresh := b.transport == nil
	if fresh {
		b.transport = p.connect(k, n, b)
	}
	t, failing = b.transport, b.health.Failures() > 0
	n.mu.Unlock()

	s.name.Store(n)
	s.used.Store(b)
	if fresh {
		p.keep(p.cloned, k, n, maxCloned)
	}
	return b, t, failing
}

// finish ends the request that t carried for b. resp is nil if it got none.
func (p *Pool) finish(n *name, s *Steering, b *backend, t *http.Transport, resp *http.Response, began time.Time) {
	n.mu.Lock()
	ended := b.transport != t || n.dropped
	if resp != nil {
		n.multiplexed = resp.ProtoMajor == 2
	}
	if b.load.InFlight--; s.Balance && !ended && resp != nil && resp.StatusCode < http.StatusBadRequest {
		took := time.Since(began)
		b.load.Sample(took, began.Add(took))
	}
	n.mu.Unlock()
	if ended && t != p.shared {
		s.used.Store(nil) // it may have gone anywhere
		t.CloseIdleConnections()
	}
}

// A pin is in the context of a dial for one address.
type pin struct {
	key       key
	name      *name
	backend   *backend
	transport *http.Transport
}

type pinKey struct{ *Pool }

// connect returns a transport for b. The caller holds n.mu.
func (p *Pool) connect(k key, n *name, b *backend) *http.Transport {
	t := clone(p.shared)
	if outer := t.DialContext; b != n.named {
		t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			return outer(context.WithValue(ctx, pinKey{p}, pin{k, n, b, t}), network, addr)
		}
	}
	return t
}

func (p *Pool) dialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if pin, ok := ctx.Value(pinKey{p}).(pin); ok && pin.key.is(addr) {
		return p.dialPinned(ctx, network, addr, pin)
	}
	conn, err := p.dial(ctx, network, addr)
	if s, _ := ctx.Value(SteeringKey{}).(*Steering); err == nil && conn != nil && s != nil && s.closer.Load() == &p.closer {
		p.reached(s, addr, conn)
	}
	return conn, err
}

// dialPinned dials the pin's address. As net.Dialer would, it falls back on the
// name's others, and in the end on the name itself.
func (p *Pool) dialPinned(ctx context.Context, network, addr string, pin pin) (net.Conn, error) {
	var addrs []string
	for _, ip := range append([]netip.Addr{pin.backend.addr}, pin.name.fallbacks(pin.backend)...) {
		addrs = append(addrs, net.JoinHostPort(ip.String(), pin.key.port))
	}
	conn, i, err := p.dial.race(ctx, network, append(addrs, addr))
	if i > 0 {
		pin.name.detour(pin.backend, pin.transport, i == len(addrs))
	}
	return conn, err
}

// reached makes a name known, once the dialer has accepted it as the host of
// the attempt's URL. So a proxy's is not, nor one that a guard refused.
func (p *Pool) reached(s *Steering, addr string, conn net.Conn) {
	host, port, err := net.SplitHostPort(strings.ToLower(addr))
	remote, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	wanted := url.URL{Host: s.Host}
	if _, notIP := netip.ParseAddr(host); err != nil || !isTCP || notIP == nil ||
		!strings.EqualFold(host, wanted.Hostname()) || wanted.Port() != "" && wanted.Port() != port {
		return
	}
	named, now := &backend{transport: p.shared}, time.Now()
	n := p.keep(p.names, key{host, port}, &name{
		host: host, port: port, lookup: p.lookup, closer: &p.closer, used: now, asked: now, replicas: replicas{named: named, current: named},
	}, maxNames)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.reach(remote.AddrPort().Addr().Unmap(), now)
	if s.name.CompareAndSwap(nil, n) {
		s.used.Store(n.named)
	}
}

// keep puts n in one of p's maps unless that has k already, and returns what it
// has. Past the bound it forgets the name that was used longest ago, of a few.
func (p *Pool) keep(names map[key]*name, k key, n *name, bound int) *name {
	p.mu.Lock()
	if known := names[k]; known != nil {
		p.mu.Unlock()
		return known
	}
	var oldest *name
	if len(names) >= bound {
		var oldestKey key
		looked := 0
		for k, n := range names {
			if oldest == nil || n.lastUsed().Before(oldest.lastUsed()) {
				oldestKey, oldest = k, n
			}
			if looked++; looked == 16 {
				break
			}
		}
		delete(p.names, oldestKey)
		delete(p.cloned, oldestKey)
	}
	names[k] = n
	p.mu.Unlock()
	if oldest != nil {
		oldest.drop()
	}
	return n
}

// CloseIdleConnections closes those of all its transports.
func (p *Pool) CloseIdleConnections() {
	p.mu.RLock()
	cloned := slices.Collect(maps.Values(p.cloned))
	p.mu.RUnlock()
	p.shared.CloseIdleConnections()
	p.closer.closeIdle()
	for _, n := range cloned {
		for _, t := range n.transports() {
			t.CloseIdleConnections()
		}
	}
}
