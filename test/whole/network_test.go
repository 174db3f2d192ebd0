package whole

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A network is a scene's endpoints, each a name with some replicas. Every replica
// listens on a port of 127.0.0.1. Its name and address exist only in dial and
// lookup, so nothing reaches a resolver or another host.
type network struct {
	scene       *scene
	http2, tls  bool
	urls        []string // of the endpoints
	replicas    []*replica
	dials, open atomic.Int64 // open counts the client's ends
}

func drawNetwork(d dice, s *scene) *network {
	n := &network{scene: s, http2: d.oneIn(2), tls: d.oneIn(5)}
	scheme := "http"
	if n.tls {
		scheme = "https"
	}
	outage := d.oneIn(12)
	for endpoint := range pick(d, 1, 1, 2, 3) {
		name := fmt.Sprintf("e%d.api.test", endpoint)
		n.urls = append(n.urls, scheme+"://"+name+"/v1")
		for range pick(d, 1, 2, 3) {
			r := &replica{
				scene: s, name: name, endpoint: endpoint, addr: netip.AddrFrom4([4]byte{127, 0, 0, byte(len(n.replicas) + 1)}),
				faultsInTen: pick(d, 2, 4, 4, 6),
			}
			if outage || d.oneIn(10) {
				r.stuckOn = pick(d, &reset, &hang, &unavailable, &badGateway)
			}
			n.listen(r)
			n.replicas = append(n.replicas, r)
		}
	}
	return n
}

func (n *network) String() string {
	return fmt.Sprintf("http2=%t tls=%t, %d endpoints, %d replicas", n.http2, n.tls, len(n.urls), len(n.replicas))
}

func (n *network) listen(r *replica) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.scene.t.Fatal(err)
	}
	r.socket = ln.Addr().String()
	r.server = &http.Server{
		Handler: r, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	r.server.Protocols.SetHTTP1(!n.http2)
	r.server.Protocols.SetUnencryptedHTTP2(n.http2) // TLS ends beneath it, so that frames can be edited
	go func() { _ = r.server.Serve(&listener{Listener: ln, network: n}) }()
}

func (n *network) close() {
	for _, r := range n.replicas {
		_ = r.server.Close()
	}
}

// connect makes t a client of n.
func (n *network) connect(t *http.Transport) {
	roots := x509.NewCertPool()
	roots.AddCert(certificate().Leaf)
	t.Proxy, t.DialContext, t.Protocols = nil, n.dial, new(http.Protocols)
	t.TLSClientConfig = &tls.Config{RootCAs: roots, CurvePreferences: []tls.CurveID{tls.X25519}}
	t.Protocols.SetHTTP1(n.tls || !n.http2)
	t.Protocols.SetHTTP2(n.tls)
	t.Protocols.SetUnencryptedHTTP2(!n.tls && n.http2)
}

func (n *network) lookup(_ context.Context, _, name string) (addrs []netip.Addr, _ error) {
	for _, r := range n.replicas {
		if r.name == name {
			addrs = append(addrs, r.addr)
		}
	}
	return addrs, nil
}

// dial takes a replica's address, or a name for its first replica.
func (n *network) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(addr)
	r := n.replicas[slices.IndexFunc(n.replicas, func(r *replica) bool { return r.name == host || r.addr.String() == host })]
	switch d := newDice(n.scene.seed, 1<<32+uint64(n.dials.Add(1))); d.IntN(20) {
	case 0:
		n.scene.seen.add("fault: refused dial")
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case 1:
		n.scene.seen.add("fault: slow dial")
		time.Sleep(d.upTo(40 * n.scene.tick))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.socket)
	if err != nil {
		return nil, err
	}
	n.open.Add(1)
	return &clientConn{conn, r.addr, sync.OnceFunc(func() { n.open.Add(-1) })}, nil
}

// A clientConn is counted while it is open, and seems to lead to its replica's address.
type clientConn struct {
	net.Conn
	to     netip.Addr
	closed func()
}

func (c *clientConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: c.to.AsSlice()} }

func (c *clientConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

type listener struct {
	net.Listener
	network  *network
	accepted uint64
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	n, c := l.network, &serverConn{Conn: conn, socket: conn.(*net.TCPConn)}
	if n.tls {
		config := &tls.Config{Certificates: []tls.Certificate{certificate()}, SessionTicketsDisabled: true}
		if n.http2 {
			config.NextProtos = []string{"h2"}
		}
		c.Conn = tls.Server(conn, config)
	}
	if l.accepted++; n.http2 {
		c.frames = &frameEditor{Conn: c.Conn, dice: newDice(n.scene.seed, 2<<32+l.accepted), seen: n.scene.seen}
		c.Conn = c.frames
	}
	return c, nil
}

// A serverConn lets a handler reach the layers beneath net/http.
type serverConn struct {
	net.Conn
	socket *net.TCPConn
	frames *frameEditor // nil under HTTP/1.1
}

type connKey struct{}

func connOf(req *http.Request) *serverConn { return req.Context().Value(connKey{}).(*serverConn) }

var certificate = sync.OnceValue(func() tls.Certificate {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	self := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"*.api.test"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(nil, self, self, key.Public(), key)
	if err != nil {
		panic(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
})
