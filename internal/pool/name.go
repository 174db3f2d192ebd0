package pool

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	lookupEvery   = 15 * time.Second // while the name is in use
	lookupTimeout = 10 * time.Second

	// lookupWait is how long a retry waits to learn where else it could go.
	lookupWait = time.Second

	// After this long unused, or gone from DNS, a name's addresses may belong to someone else.
	staleAfter = 5 * time.Minute

	// maxRaced is how many other addresses a pinned dial falls back on.
	maxRaced = 4
)

// A Lookup lists a name's addresses.
type Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

// A name is a host and port that the Pool's dialer has reached.
type name struct {
	host, port string
	lookup     Lookup
	closer     *closer

	mu sync.Mutex
	replicas
	used        time.Time
	asked       time.Time     // when it was last looked up, or first reached
	found       time.Time     // when that last gave addresses
	looked      bool          // it has been looked up
	pending     chan struct{} // closed when the lookup under way ends; nil if there is none
	multiplexed bool          // it last answered over HTTP/2, so on its latest connection
	dropped     bool          // the Pool has forgotten it
}

// refresh starts a lookup if one is due, and returns the one under way, if any.
// Most names are used only briefly, so the first is put off until it is needed.
// The caller holds mu.
func (n *name) refresh(needed bool, now time.Time) <-chan struct{} {
	age := now.Sub(n.asked).Abs()
	if n.pending == nil && !n.dropped && (age >= lookupEvery || needed && !n.looked) {
		n.confirmed = n.confirmed && age < staleAfter
		n.asked, n.looked, n.pending = now, true, make(chan struct{})
		go n.look(now)
	}
	return n.pending
}

func (n *name) look(now time.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addrs, err := n.lookup(ctx, "ip", n.host)

	n.mu.Lock()
	var ended []*http.Transport
	if err == nil && len(addrs) > 0 { // a DNS outage changes nothing
		ended, n.found = disconnect(n.list(addrs, now)...), now
	} else if dns := new(net.DNSError); errors.As(err, &dns) && dns.IsNotFound && now.Sub(n.found) >= staleAfter {
		n.confirmed = false
	}
	close(n.pending)
	n.pending = nil
	n.mu.Unlock()
	n.closer.add(ended...)
}

// awaitList waits, briefly, if a call has tried the only address that is known.
func (n *name) awaitList(ctx context.Context, tried []netip.Addr) {
	n.mu.Lock()
	pending := n.refresh(true, time.Now())
	blind := !n.confirmed && slices.Contains(tried, n.named.addr)
	n.mu.Unlock()
	if pending == nil || !blind {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	select {
	case <-pending:
	case <-ctx.Done():
	}
}

// fallbacks returns the addresses that a dial of b goes on to, the healthy first.
func (n *name) fallbacks(b *backend) (addrs []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	healthy, sick := n.untried([]netip.Addr{b.addr}, true, nil, nil)
	for _, other := range slices.Concat(healthy, sick) {
		addrs = append(addrs, other.addr)
	}
	return addrs[:min(len(addrs), maxRaced)]
}

// detour notes that a dial for t, which is pinned to b, got somewhere else. So
// t no longer stands for b. If only the name could be dialled, the dialer takes
// no addresses, or the list is out of date.
func (n *name) detour(b *backend, t *http.Transport, byName bool) {
	n.mu.Lock()
	var ended []*http.Transport
	if b.transport == t {
		ended = disconnect(b)
	}
	n.confirmed = n.confirmed && !byName
	for now := time.Now(); !byName && (!b.sick(true) || !b.sick(false)); {
		b.record(Outcome{Began: now, Failed: true, Transient: true}, now)
	}
	n.mu.Unlock()
	n.closer.add(ended...)
}

// transports returns those of all its backends.
func (n *name) transports() (all []*http.Transport) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, b := range append([]*backend{n.named}, n.pinned...) {
		if b.transport != nil {
			all = append(all, b.transport)
		}
	}
	return all
}

// drop ends the use of n's own connections.
func (n *name) drop() {
	n.mu.Lock()
	n.dropped = true
	n.mu.Unlock()
	n.closer.add(n.transports()...)
}

func (n *name) lastUsed() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.used
}

// disconnect takes their transports from the backends.
func disconnect(backends ...*backend) (transports []*http.Transport) {
	for _, b := range backends {
		if b.transport != nil {
			transports, b.transport = append(transports, b.transport), nil
		}
	}
	return transports
}
