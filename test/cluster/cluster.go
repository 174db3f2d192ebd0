// Package cluster runs real servers at several addresses behind one name. A Cluster
// is in memory, for tests in a testing/synctest bubble.
package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// URL is the service's. Any other name under api.test is too.
const URL = "https://www.api.test/"

// A State is what the network does with a replica's packets.
type State int

// The states.
const (
	Up       State = iota
	Refusing       // its connections are closed, and new ones refused
	Unrouted       // a dial hangs
	Frozen         // a dial succeeds, and then nothing moves
)

// A Cluster is replicas, and the DNS that lists them.
type Cluster struct {
	Replicas []*Replica
	http2    bool

	mu      sync.Mutex
	listed  []netip.Addr
	dnsErr  error
	lookups int
	links   []*link
}

// A Replica is one server.
type Replica struct {
	Addr netip.Addr

	cluster   *Cluster
	listener  listener
	state     State
	handler   http.HandlerFunc
	untrusted bool
	requests  int
}

// New starts n healthy replicas, and lists them all.
func New(t *testing.T, n int, http2 bool) *Cluster {
	if http2 && runtime.Version() < "go1.26" {
		t.Skip("this Go's HTTP/2 server shares channels among synctest bubbles")
	}
	c := &Cluster{http2: http2}
	for i := range n {
		c.listed = append(c.listed, c.Add(t, netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})).Addr)
	}
	return c
}

// Add starts a healthy replica that is not listed.
func (c *Cluster) Add(t *testing.T, addr netip.Addr) *Replica {
	r := &Replica{Addr: addr, cluster: c, listener: listener{make(chan net.Conn), make(chan struct{})}, handler: Answer(http.StatusOK, Usual)}
	server := &http.Server{Handler: r, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{GetCertificate: r.certificate, CurvePreferences: []tls.CurveID{tls.X25519}}}
	go func() { _ = server.ServeTLS(r.listener, "", "") }()
	t.Cleanup(func() {
		r.Set(Refusing)
		_ = server.Close()
		time.Sleep(time.Hour) // for the timers of net/http
	})
	c.Replicas = append(c.Replicas, r)
	return r
}

// Usual is how long a healthy replica takes.
const Usual = 5 * time.Millisecond

// Answer returns a handler that gives a status after some time.
func Answer(status int, after time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		select {
		case <-time.After(after):
			w.WriteHeader(status)
		case <-req.Context().Done():
		}
	}
}

func (c *Cluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// List sets what DNS answers. With no replicas, it is down.
func (c *Cluster) List(replicas ...*Replica) {
	c.locked(func() {
		if len(replicas) == 0 {
			c.dnsErr = &net.DNSError{Err: "server misbehaving", IsTemporary: true}
			return
		}
		c.listed, c.dnsErr = nil, nil
		for _, r := range replicas {
			c.listed = append(c.listed, r.Addr)
		}
	})
}

// Lookup is for rebound.Pool.
func (c *Cluster) Lookup(context.Context, string, string) (addrs []netip.Addr, err error) {
	time.Sleep(time.Millisecond)
	c.locked(func() { c.lookups++; addrs, err = c.listed, c.dnsErr })
	return addrs, err
}

// Dial is for http.Transport. Given a name, it tries each listed address for 2s.
func (c *Cluster) Dial(ctx context.Context, _, addr string) (conn net.Conn, err error) {
	if ip, err := netip.ParseAddrPort(addr); err == nil {
		return c.connect(ctx, ip.Addr(), 30*time.Second)
	}
	var addrs []netip.Addr
	if c.locked(func() { addrs, err = c.listed, c.dnsErr }); err != nil {
		return nil, err
	}
	for _, ip := range addrs {
		if conn, err = c.connect(ctx, ip, 2*time.Second); err == nil {
			break
		}
	}
	return conn, err
}

func (c *Cluster) connect(ctx context.Context, addr netip.Addr, timeout time.Duration) (net.Conn, error) {
	r := c.Replicas[slices.IndexFunc(c.Replicas, func(r *Replica) bool { return r.Addr == addr })]
	l := &link{changed: sync.NewCond(&c.mu), replica: r}
	var state State
	c.locked(func() {
		if state = r.state; state == Up || state == Frozen {
			c.links = append(c.links, l)
		}
	})
	switch state {
	case Refusing:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case Unrouted:
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		<-ctx.Done()
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
	}
	r.listener.conns <- &conn{link: l, end: 1}
	return &conn{link: l}, nil
}

// Base returns a transport that dials c, and trusts it.
func (c *Cluster) Base() *http.Transport {
	roots := x509.NewCertPool()
	roots.AddCert(trusted().Leaf)
	return &http.Transport{
		DialContext: c.Dial, TLSClientConfig: &tls.Config{RootCAs: roots, CurvePreferences: []tls.CurveID{tls.X25519}},
		ForceAttemptHTTP2: c.http2, MaxIdleConns: 500, MaxIdleConnsPerHost: 100, IdleConnTimeout: 90 * time.Second,
	}
}

// Transport returns one with policy p, over a Pool of c's Base.
func (c *Cluster) Transport(p rebound.Policy) *rebound.Transport {
	return &rebound.Transport{Base: &rebound.Pool{Base: c.Base(), Lookup: c.Lookup}, Policy: p}
}

// Lookups returns how many there have been, dials aside.
func (c *Cluster) Lookups() (n int) {
	c.locked(func() { n = c.lookups })
	return n
}

// Connections returns how many were made, and how many of those are open.
func (c *Cluster) Connections() (made, open int) {
	c.locked(func() {
		for _, l := range c.links {
			if made++; l.closed == [2]bool{} {
				open++
			}
		}
	})
	return made, open
}

// Requests returns how many each replica has had since it was last asked.
func (c *Cluster) Requests() (counts []int) {
	c.locked(func() {
		for _, r := range c.Replicas {
			counts, r.requests = append(counts, r.requests), 0
		}
	})
	return counts
}

// Set changes the replica's state.
func (r *Replica) Set(state State) {
	r.cluster.locked(func() {
		r.state = state
		for _, l := range r.cluster.links {
			if l.replica == r {
				l.closed[1] = l.closed[1] || state == Refusing
				l.changed.Broadcast()
			}
		}
	})
}

// Handle changes how the replica answers.
func (r *Replica) Handle(h http.HandlerFunc) { r.cluster.locked(func() { r.handler = h }) }

// Distrust gives the replica a certificate that no client accepts.
func (r *Replica) Distrust() { r.cluster.locked(func() { r.untrusted = true }) }

func (r *Replica) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var h http.HandlerFunc
	r.cluster.locked(func() { r.requests++; h = r.handler })
	h(w, req)
}

func (r *Replica) certificate(*tls.ClientHelloInfo) (cert *tls.Certificate, _ error) {
	r.cluster.locked(func() {
		if cert = trusted(); r.untrusted {
			cert = newCertificate()
		}
	})
	return cert, nil
}

var trusted = sync.OnceValue(newCertificate)

func newCertificate() *tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"*.api.test"}, NotAfter: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	if err != nil {
		panic(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}
