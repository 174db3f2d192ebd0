package replicas

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	// name is in httptest's certificate. Only a fleet ever resolves it.
	name       = "service.example.com"
	healthPath = "/health"
	work       = 10 * time.Millisecond
)

type fault string

const (
	healthy    fault = "is healthy"
	answers500 fault = "answers 500"
	answers503 fault = "answers 503"
	slow       fault = "is ten times slower"
	frozen     fault = "freezes"
)

// A replica's fault shows in its health checks too.
type replica struct {
	*httptest.Server
	addr     netip.Addr
	fault    atomic.Value
	requests atomic.Int64 // other than health checks
	proto    atomic.Int64 // of the last of them
}

func (r *replica) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path != healthPath {
		r.requests.Add(1)
		r.proto.Store(int64(req.ProtoMajor))
	}
	switch r.fault.Load() {
	case answers500:
		w.WriteHeader(http.StatusInternalServerError)
	case answers503:
		w.WriteHeader(http.StatusServiceUnavailable)
	case slow:
		time.Sleep(10 * work)
	default:
		time.Sleep(work)
	}
}

// A frozen replica sends nothing: no answer, handshake or reply to a ping. It
// still reads, so that the requests that it gets can be counted.
type (
	freezingListener struct {
		net.Listener
		replica *replica
	}
	freezingConn struct {
		net.Conn
		replica *replica
	}
)

func (l freezingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return freezingConn{conn, l.replica}, nil
}

func (c freezingConn) Write(p []byte) (int, error) {
	if c.replica.fault.Load() == frozen {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// A fleet is five TLS servers on one port of five loopback addresses, and their DNS.
type fleet struct {
	proto    int
	port     string
	replicas []*replica
	lookups  atomic.Int64
}

func newFleet(t *testing.T, proto int) *fleet {
	f := &fleet{proto: proto}
	for _, listener := range listen(t) {
		at := listener.Addr().(*net.TCPAddr).AddrPort()
		r := &replica{addr: at.Addr().Unmap()}
		r.Server = &httptest.Server{
			Listener:    freezingListener{listener, r},
			Config:      &http.Server{Handler: r, ErrorLog: log.New(io.Discard, "", 0)},
			EnableHTTP2: proto == 2,
		}
		r.StartTLS()
		t.Cleanup(func() {
			r.CloseClientConnections()
			r.Close()
		})
		f.port, f.replicas = strconv.Itoa(int(at.Port())), append(f.replicas, r)
	}
	return f
}

func listen(t *testing.T) (listeners []net.Listener) {
	for port, clashes := 0, 0; len(listeners) < 5; {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+len(listeners))), Port: port})
		if errors.Is(err, syscall.EADDRINUSE) && clashes < 10 { // the first address's port is taken at this one
			listeners, port, clashes = nil, 0, clashes+1
			continue
		}
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		listeners, port = append(listeners, listener), listener.Addr().(*net.TCPAddr).Port
	}
	return listeners
}

func (f *fleet) url() string { return "https://" + net.JoinHostPort(name, f.port) }

func (f *fleet) trust() *tls.Config {
	return &tls.Config{RootCAs: f.replicas[0].Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
}

// lookup rotates its answer, which is all the balancing that net/http can get.
func (f *fleet) lookup(context.Context, string, string) (addrs []netip.Addr, _ error) {
	first := int(f.lookups.Add(1))
	for i := range f.replicas {
		addrs = append(addrs, f.replicas[(first+i)%len(f.replicas)].addr)
	}
	return addrs, nil
}

func (f *fleet) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		addrs, _ := f.lookup(ctx, "ip", name)
		to = netip.MustParseAddrPort(net.JoinHostPort(addrs[0].String(), f.port))
	}
	return new(net.Dialer).DialContext(ctx, network, to.String())
}

// sickenBusiest returns the replica that it chose, and starts the counts anew. A
// replica that the client does not use would show nothing.
func (f *fleet) sickenBusiest(with fault) *replica {
	sick := slices.MaxFunc(f.replicas, func(a, b *replica) int { return int(a.requests.Load() - b.requests.Load()) })
	sick.fault.Store(with)
	for _, r := range f.replicas {
		r.requests.Store(0)
	}
	return sick
}

// requests returns their total, and how many replicas got any.
func (f *fleet) requests() (total, reached int) {
	for _, r := range f.replicas {
		if n := int(r.requests.Load()); n > 0 {
			total, reached = total+n, reached+1
		}
	}
	return total, reached
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
