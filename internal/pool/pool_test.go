package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

var epoch = time.Unix(1e9, 0)

func ips(lasts ...byte) (addrs []netip.Addr) {
	for _, last := range lasts {
		addrs = append(addrs, netip.AddrFrom4([4]byte{192, 0, 2, last}))
	}
	return addrs
}

// reachedAt returns the replicas of a name whose first dial got to 192.0.2.1.
func reachedAt() replicas {
	named := new(backend)
	r := replicas{named: named, current: named}
	r.reach(ips(1)[0], epoch)
	return r
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestListThatDisagreesWithTheDialerIsNotUsed(t *testing.T) {
	r := reachedAt()
	r.list(ips(7, 8), epoch)
	equal(t, "a balanced retry", r.choose(history{tried: ips(1)}, true, epoch), r.named)
}

func TestRetriesGoRoundTheAddresses(t *testing.T) {
	r := reachedAt()
	r.list(ips(1, 2, 3), epoch)
	var tried []netip.Addr
	for range 6 {
		tried = append(tried, r.choose(history{tried: tried}, false, epoch).addr)
	}
	equal(t, "the first three differ", tried[0] != tried[1] && tried[1] != tried[2] && tried[0] != tried[2], true)
	equal(t, "the next three", fmt.Sprint(tried[3:]), fmt.Sprint(tried[:3]))
	equal(t, "where other calls go", r.choose(history{}, false, epoch), r.named)
}

func TestAddressGoesOnceTwoLookupsLeaveItOut(t *testing.T) {
	r := reachedAt()
	first := r.named
	r.list(ips(1, 2), epoch)
	equal(t, "ended by one", len(r.list(ips(2), epoch.Add(lookupEvery))), 0)
	equal(t, "ended by two", len(r.list(ips(2), epoch.Add(2*lookupEvery))), 2)
	equal(t, "calls dial the name anew", r.choose(history{}, false, epoch) == r.named && r.named != first, true)
}

func TestAddressesAreForgottenOnlyIfTheNameIsGone(t *testing.T) {
	for _, gone := range []bool{false, true} {
		n := &name{replicas: reachedAt(), found: epoch, pending: make(chan struct{}), closer: new(closer)}
		n.list(ips(1, 2), epoch)
		n.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			return nil, &net.DNSError{IsNotFound: gone}
		}
		n.look(epoch.Add(staleAfter))
		equal(t, "still used", n.confirmed, !gone)
	}
}

func TestNamesAreBounded(t *testing.T) {
	p := New(&http.Transport{DialContext: new(net.Dialer).DialContext}, nil)
	for i := range 2 * maxNames {
		p.keep(p.names, key{host: fmt.Sprint(i)}, &name{replicas: reachedAt(), closer: &p.closer}, maxNames)
	}
	equal(t, "names", len(p.names), maxNames)
}

func TestRace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errRefused, peers := errors.New("refused"), make(chan net.Conn, 2)
		dial := Dial(func(_ context.Context, _, addr string) (net.Conn, error) {
			takes, err := time.ParseDuration(addr)
			if err != nil {
				return nil, errRefused
			}
			time.Sleep(takes)
			near, far := net.Pipe()
			peers <- far
			return near, nil
		})
		began := time.Now()
		_, i, _ := dial.race(t.Context(), "tcp", []string{"no", "1s", "10ms", "0s"})
		equal(t, "winner and time", fmt.Sprint(i, time.Since(began)), "2 310ms")
		<-peers
		_, err := (<-peers).Read(make([]byte, 1))
		equal(t, "the late connection is closed", errors.Is(err, io.EOF), true)

		_, _, err = dial.race(t.Context(), "tcp", []string{"no", "no"})
		equal(t, "all refuse", errors.Is(err, errRefused), true)
	})
}
