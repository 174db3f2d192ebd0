package cost

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/rebound/rebound"
)

// replicasURL has a name that only the replicas' own dialer and lookup know.
const replicasURL = "http://replicas.test/"

// A replica is one of several servers behind that name, at a loopback address of its own.
type replica struct {
	addr     netip.AddrPort
	requests atomic.Int64
}

type replicas []*replica

func startReplicas(b *testing.B, n int) (all replicas) {
	for ip := netip.MustParseAddr("127.0.0.1"); len(all) < n; ip = ip.Next() {
		ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip.AsSlice()})
		if err != nil {
			b.Skip("too few loopback addresses: ", err)
		}
		r := &replica{addr: ln.Addr().(*net.TCPAddr).AddrPort()}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.requests.Add(1)
			sink(w, req)
		})}
		go func() { _ = server.Serve(ln) }()
		b.Cleanup(func() { _ = server.Close() })
		all = append(all, r)
	}
	return all
}

func (all replicas) lookup(context.Context, string, string) (addrs []netip.Addr, _ error) {
	for _, r := range all {
		addrs = append(addrs, r.addr.Addr())
	}
	return addrs, nil
}

// dial reaches the replica at an address, whatever the port. The name leads to the first.
func (all replicas) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	to := all[0]
	for _, r := range all {
		if addr == net.JoinHostPort(r.addr.Addr().String(), "80") {
			to = r
		}
	}
	return new(net.Dialer).DialContext(ctx, network, to.addr.String())
}

// BenchmarkPairedBalance spreads GETs over five replicas, where a bare transport
// stays with one. Run it with -benchtime 31x.
func BenchmarkPairedBalance(b *testing.B) {
	all := startReplicas(b, 5)
	get := func(t http.RoundTripper) func() {
		w, client := newWorkload(b, http.MethodGet, replicasURL), &http.Client{Transport: t}
		return func() { w.once(b, client.Do) }
	}
	balanced := &rebound.Transport{
		Base:   &rebound.Pool{Base: &http.Transport{DialContext: all.dial}, Lookup: all.lookup},
		Policy: rebound.Policy{Balance: true},
	}
	paired(b, 1000, get(balanced), get(&http.Transport{DialContext: all.dial}))
	for _, r := range all {
		if r.requests.Load() == 0 {
			b.Errorf("no call went to %v", r.addr)
		}
	}
}
