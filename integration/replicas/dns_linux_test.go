package replicas

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// A zone maps names to addresses.
type zone struct{ names sync.Map }

// served is the zone of the DNS server.
var served zone

func (z *zone) set(name string, addrs []netip.Addr) { z.names.Store(name, slices.Clone(addrs)) }

func (z *zone) lookup(_ context.Context, _, name string) ([]netip.Addr, error) {
	addrs, ok := z.names.Load(name)
	if !ok {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return slices.Clone(addrs.([]netip.Addr)), nil
}

// dial tries a name's addresses in order, as net.Dialer does.
func (z *zone) dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	if _, err := netip.ParseAddr(host); err == nil {
		return dialer.DialContext(ctx, network, addr)
	}
	addrs, err := z.lookup(ctx, "ip", host)
	for _, ip := range addrs {
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip.String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// startDNS serves until the process ends, and returns a resolver that asks nobody else.
func startDNS() *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	go func() {
		for buf := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buf)
			check(err)
			var query dnsmessage.Message
			if query.Unpack(buf[:n]) == nil && len(query.Questions) == 1 {
				_, _ = conn.WriteTo(answer(query.ID, query.Questions[0]), from)
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.DialUDP("udp", nil, conn.LocalAddr().(*net.UDPAddr))
	}}
}

func answer(id uint16, q dnsmessage.Question) []byte {
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, Authoritative: true},
		Questions: []dnsmessage.Question{q},
	}
	addrs, err := served.lookup(context.Background(), "ip", strings.TrimSuffix(q.Name.String(), "."))
	if err != nil {
		reply.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		for _, addr := range addrs {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: addr.As4()},
			})
		}
	}
	packed, err := reply.Pack()
	check(err)
	return packed
}
