package replicas

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// work is how long a healthy replica takes. With none, Balance would be
// comparing the scheduler's noise.
const work = 10 * time.Millisecond

// Ten addresses are five replicas and their successors.
var addresses = func() (addrs []netip.Addr) {
	for i := range byte(10) {
		addrs = append(addrs, netip.AddrFrom4([4]byte{127, 0, 0, 2 + i}))
	}
	return addrs
}()

type variant struct {
	proto   int
	pool    bool // else NewClient
	balance bool
}

func (v variant) String() string {
	name := "NewClient"
	if v.pool {
		name = "Pool"
	}
	if v.balance {
		name += ",Balance"
	}
	return fmt.Sprintf("HTTP%d,%s", v.proto, name)
}

func variants(balance ...bool) (all []variant) {
	for _, b := range balance {
		all = append(all, variant{1, false, b}, variant{2, false, b}, variant{1, true, b}, variant{2, true, b})
	}
	return all
}

// each runs all variants at once. They mostly wait, and t.Parallel would run
// only one for each CPU.
func each(t *testing.T, all []variant, test func(*testing.T, variant)) {
	var running sync.WaitGroup
	for _, v := range all {
		running.Go(func() { t.Run(v.String(), func(t *testing.T) { test(t, v) }) })
	}
	running.Wait()
}

// A rig is a name, a port on all the addresses, and a client.
type rig struct {
	variant
	t      *testing.T
	name   string
	port   uint16
	zone   *zone
	client *http.Client
}

var rigs atomic.Int32

func newRig(t *testing.T, v variant, p rebound.Policy) *rig {
	r := &rig{variant: v, t: t, name: fmt.Sprint("service", rigs.Add(1), domain), port: reservePort(t), zone: &served}
	p.Balance = v.balance
	if v.pool {
		r.zone = new(zone) // which DNS does not know, so only Lookup can list it
		base := &http.Transport{DialContext: r.zone.dial, TLSClientConfig: trust(), ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 100}
		r.client = &http.Client{Transport: &rebound.Transport{Base: &rebound.Pool{Base: base, Lookup: r.zone.lookup}, Policy: p}}
	} else {
		r.client = rebound.NewClient(p)
		r.client.Transport.(*rebound.Transport).Base.(*http.Transport).TLSClientConfig = trust()
	}
	t.Cleanup(r.client.CloseIdleConnections)
	r.list(addresses[:5])
	return r
}

func (r *rig) list(addrs []netip.Addr) { r.zone.set(r.name, addrs) }

func (r *rig) host() string { return fmt.Sprintf("%s:%d", r.name, r.port) }

// reservePort returns a port at which each address refuses connections unless a
// replica listens there. Sockets that are bound but never listen keep the kernel
// from giving it to anyone else.
func reservePort(t *testing.T) uint16 {
	var err error
	for range 10 { // the kernel's choice for the first address may be taken at another
		port := 0
		for _, addr := range addresses {
			if port, err = reserve(t, addr, port); err != nil {
				break
			}
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			must(t, err)
			return uint16(port)
		}
	}
	t.Fatal(err)
	return 0
}

func reserve(t *testing.T, addr netip.Addr, port int) (int, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: addr.As4(), Port: port}); err != nil {
		return 0, err
	}
	// Only now, or the bind could have joined another reservation.
	must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	bound, err := syscall.Getsockname(fd)
	must(t, err)
	return bound.(*syscall.SockaddrInet4).Port, nil
}

// serve starts a TLS server that speaks only the given protocol, and turns away
// requests that are not for host.
func serve(addr netip.AddrPort, host string, proto int, identity []byte, handler http.HandlerFunc) (*http.Server, error) {
	cert, err := tls.X509KeyPair(identity, identity)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr.String())
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
		Protocols: new(http.Protocols),
		ErrorLog:  log.New(io.Discard, "", 0), // of handshakes that a client gave up
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Replica", addr.Addr().String())
			if req.Host != host || req.ProtoMajor != proto {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			handler(w, req)
		}),
	}
	server.Protocols.SetHTTP1(proto == 1)
	server.Protocols.SetHTTP2(proto == 2)
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return server, nil
}

// A replica is a server in this process.
type replica struct {
	requests atomic.Int64
	fault    atomic.Pointer[http.HandlerFunc]
	release  chan struct{} // ends its streams
}

func (r *rig) start(addrs []netip.Addr) map[netip.Addr]*replica {
	replicas := map[netip.Addr]*replica{}
	for _, addr := range addrs {
		replicas[addr] = &replica{release: make(chan struct{})}
		server, err := serve(netip.AddrPortFrom(addr, r.port), r.host(), r.proto, identity, replicas[addr].handle)
		must(r.t, err)
		r.t.Cleanup(func() { _ = server.Close() })
	}
	return replicas
}

func (s *replica) handle(w http.ResponseWriter, req *http.Request) {
	s.requests.Add(1)
	if fault := s.fault.Load(); fault != nil {
		(*fault)(w, req)
		return
	}
	if req.URL.Path != "/stream" {
		time.Sleep(work)
		return
	}
	fmt.Fprint(w, "begun, ")
	w.(http.Flusher).Flush()
	select {
	case <-s.release:
		fmt.Fprint(w, "finished")
	case <-req.Context().Done():
	}
}

// sicken also starts the count of its requests anew.
func (s *replica) sicken(fault http.HandlerFunc) {
	s.fault.Store(&fault)
	s.requests.Store(0)
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

// do returns the replica that answered 200, or else an error.
func (r *rig) do(ctx context.Context, method, path string, header http.Header, body io.Reader) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, "https://"+r.host()+path, body)
	if err != nil {
		return netip.Addr{}, err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return netip.Addr{}, err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return netip.Addr{}, err
	}
	if resp.StatusCode != http.StatusOK {
		return netip.Addr{}, fmt.Errorf("%s from %s", resp.Status, resp.Header.Get("Replica"))
	}
	return netip.ParseAddr(resp.Header.Get("Replica"))
}

// get makes a call that must succeed.
func (r *rig) get() netip.Addr {
	r.t.Helper()
	by, err := r.do(r.t.Context(), http.MethodGet, "/", nil, nil)
	must(r.t, err)
	return by
}

// batch shares n calls among four callers, and counts the successes by replica.
func (r *rig) batch(ctx context.Context, n int) (answered map[netip.Addr]int, failures []error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answered = map[netip.Addr]int{}
	var mu sync.Mutex
	var callers sync.WaitGroup
	var begun atomic.Int64
	for range 4 {
		callers.Go(func() {
			for begun.Add(1) <= int64(n) {
				by, err := r.do(ctx, http.MethodGet, "/", nil, nil)
				mu.Lock()
				if err != nil {
					failures = append(failures, err)
				} else {
					answered[by]++
				}
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return answered, failures
}

// reachAll makes calls until five replicas have answered.
func (r *rig) reachAll() {
	r.t.Helper()
	seen := map[netip.Addr]bool{}
	await(r.t, "calls to reach every replica", func() bool {
		seen[r.get()] = true
		return len(seen) == 5
	})
}

func (r *rig) wantFailures(failures []error, most int) {
	r.t.Helper()
	if len(failures) > most {
		r.t.Errorf("%d calls failed, want at most %d; the first: %v", len(failures), most, failures[0])
	}
}
