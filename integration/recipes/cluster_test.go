package recipes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/rebound/rebound"
)

const (
	serviceName = "orders.test"
	serviceURL  = "http://" + serviceName + "/"
)

// A pod is a loopback server that passes for another address, which is never dialled.
type pod struct {
	*script
	addr     netip.Addr
	loopback string
}

func newPod(t *testing.T, addr string, steps ...http.HandlerFunc) pod {
	s, url := serve(t, steps...)
	return pod{s, netip.MustParseAddr(addr), strings.TrimPrefix(url, "http://")}
}

func (p pod) served() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.seen)
}

func (p pod) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.loopback)
	if err != nil {
		return nil, err
	}
	return podConn{conn, p.addr}, nil
}

type podConn struct {
	net.Conn
	addr netip.Addr
}

func (c podConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.addr, 80))
}

// A cluster is the pods that serviceName lists. A dial of the name gets the first.
type cluster []pod

// pool has a resolver and a dialer of its own. control, which may be nil, is as in net.Dialer.
func (c cluster) pool(t *testing.T, control func(network, address string, _ syscall.RawConn) error) *rebound.Pool {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		for _, p := range c {
			own := netip.AddrPortFrom(p.addr, 80).String()
			if address != own && address != serviceName+":80" {
				continue
			}
			if control != nil {
				if err := control(network, own, nil); err != nil {
					return nil, &net.OpError{Op: "dial", Net: network, Err: err}
				}
			}
			return p.dial(ctx)
		}
		return nil, fmt.Errorf("no pod has the address %s", address)
	}
	pool := &rebound.Pool{Base: &http.Transport{DialContext: dial}, Lookup: c.lookup}
	t.Cleanup(pool.CloseIdleConnections)
	return pool
}

func (c cluster) lookup(context.Context, string, string) (addrs []netip.Addr, _ error) {
	for _, p := range c {
		addrs = append(addrs, p.addr)
	}
	return addrs, nil
}
