package pool

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/balance"
	"github.com/rebound/rebound/internal/wire"
)

// maxTried is how many of a call's addresses are remembered.
const maxTried = 16

// SteeringKey is the context key of an attempt's *Steering.
type SteeringKey struct{}

// Steering is what passes between one attempt and a Pool, through any wrappers
// between them. If there is no Pool, or it does not know the host, its methods
// report nothing. Its fields are set before the attempt is sent.
type Steering struct {
	Host    string // of the attempt's URL. Requests to others are not steered
	Balance bool
	Retires bool // the request's Close is meant for a connection that has failed

	Once *wire.Trace // nil unless the request is a write that must not be applied twice

	history *history // nil for a call's first attempt

	closer atomic.Pointer[closer] // stands for the Pool that has the request
	name   atomic.Pointer[name]
	used   atomic.Pointer[backend]
}

// Avoid sends s to an address that earlier, an attempt of its call, and those
// before that have not been to.
func (s *Steering) Avoid(earlier *Steering) {
	h := earlier.past()
	if addr := earlier.Addr(); addr.IsValid() {
		h.tried = append(slices.Clip(h.tried[max(len(h.tried)-maxTried+1, 0):]), addr)
	}
	s.history = &h
}

// Follow has the attempts that avoid s go where another went, if they can.
func (s *Steering) Follow(other *Steering) { s.history = &history{home: other.Addr()} }

func (s *Steering) past() history {
	if s.history == nil {
		return history{}
	}
	return *s.history
}

// Addr returns the address that the attempt went to, as far as that is known.
func (s *Steering) Addr() netip.Addr {
	b := s.used.Load()
	if b == nil {
		return netip.Addr{}
	}
	n := s.name.Load()
	n.mu.Lock()
	defer n.mu.Unlock()
	return b.addr
}

// AddrPort returns that address and its port, or "" unless it is certain.
func (s *Steering) AddrPort() string {
	b, n := s.used.Load(), s.name.Load()
	if b == nil {
		return ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if b == n.named && len(n.reached) != 1 && !n.multiplexed {
		return ""
	}
	return net.JoinHostPort(b.addr.String(), n.port)
}

// A Change is the start or end of one address's outage.
type Change struct {
	Addr string // ip:port
	balance.Transition
}

// Done takes in the attempt's outcome, and returns the changes that it brings.
func (s *Steering) Done(o Outcome) (changes []Change) {
	b := s.used.Load()
	if b == nil {
		return nil
	}
	n, now := s.name.Load(), time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if o.Failed {
		if n.refresh(true, now); slices.Contains(s.past().tried, b.addr) {
			return nil // a call counts once
		}
	}
	if b.record(o, now); o.Answered {
		for _, m := range n.moves(b, s.Balance, now) {
			changes = append(changes, Change{net.JoinHostPort(m.addr.String(), n.port), m.Transition})
		}
	}
	return changes
}

// HasOther reports whether the host has a healthy address that the call has not
// been to. It may wait a moment for a lookup.
func (s *Steering) HasOther(ctx context.Context) bool {
	n := s.name.Load()
	if n == nil {
		return false
	}
	var next Steering
	next.Avoid(s)
	n.awaitList(ctx, next.history.tried)
	n.mu.Lock()
	defer n.mu.Unlock()
	healthy, _ := n.untried(next.history.tried, s.Balance, nil, nil)
	return n.confirmed && len(healthy) > 0
}
