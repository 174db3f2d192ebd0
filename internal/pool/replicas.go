package pool

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/balance"
)

const (
	maxAddresses = 64 // of one name

	// An address is dropped once two lookups in a row have left it out, since
	// some servers list a different few each time.
	unlistedAfter = 25 * time.Second
)

// replicas are the backends of one name, and the rules for choosing among them.
// They are given the time, and know nothing of locks or I/O.
type replicas struct {
	named   *backend   // dials the name, as net/http would
	reached []*backend // stand for the addresses that it got to
	pinned  []*backend // one for each address that is listed
	current *backend   // where calls go that are not balanced

	// A lookup has listed an address that the dialer reached. Until then the two
	// may disagree, as they do behind a tunnel, so only named is used.
	confirmed bool
}

// A history is where an attempt's call has been.
type history struct {
	tried []netip.Addr // the latest last
	home  netip.Addr   // where its download began
}

// reach notes a new connection of the named backend.
func (r *replicas) reach(addr netip.Addr, now time.Time) {
	if r.named.addr = addr; find(r.reached, addr) == nil && len(r.reached) < maxAddresses {
		r.reached = append(r.reached, &backend{addr: addr, listed: now})
	}
}

// list takes in the answer to a lookup, and returns the backends that it ends.
func (r *replicas) list(addrs []netip.Addr, now time.Time) (ended []*backend) {
	for _, addr := range addrs {
		addr = addr.Unmap()
		if b := find(r.reached, addr); b != nil {
			b.listed, r.confirmed = now, true
		}
		if b := find(r.pinned, addr); b != nil {
			b.listed = now
		} else if addr.Is4() == r.named.addr.Is4() && len(r.pinned) < maxAddresses { // a machine with both counts once
			r.pinned = append(r.pinned, &backend{addr: addr, listed: now})
		}
	}
	unlisted := func(b *backend) bool { return now.Sub(b.listed) >= unlistedAfter }
	if slices.ContainsFunc(r.reached, unlisted) {
		ended = append(ended, r.named) // its successor dials the name anew
		r.named, r.reached = &backend{addr: r.named.addr}, nil
	}
	for _, b := range r.pinned {
		if unlisted(b) {
			ended = append(ended, b)
		}
	}
	if r.pinned = slices.DeleteFunc(r.pinned, unlisted); slices.Contains(ended, r.current) {
		r.current = r.named
	}
	return ended
}

// choose returns the backend for an attempt.
func (r *replicas) choose(h history, balanced bool, now time.Time) *backend {
	if !r.confirmed || len(r.pinned) == 0 {
		return r.named
	}
	stays := !balanced && !slices.Contains(h.tried, r.current.addr)
	if stays && !r.current.sick(false) && !h.home.IsValid() {
		return r.current
	}
	var room [2][maxAddresses]*backend
	healthy, sick := r.untried(h.tried, balanced, room[0][:0], room[1][:0])
	for tried := h.tried; len(healthy)+len(sick) == 0; { // then the one that it left first
		tried = tried[1:]
		healthy, sick = r.untried(tried, balanced, healthy, sick)
	}
	if b := find(healthy, h.home); b != nil {
		return b
	}
	if len(h.tried) == 0 && (balanced || len(healthy) == 0) {
		for _, b := range sick {
			if (balanced || b != r.current) && b.health.Trial(now) {
				return b
			}
		}
	}
	if len(healthy) == 0 { // if all are sick, none is avoided
		if stays {
			return r.current
		}
		healthy = sick
	}
	if balanced {
		return healthy[balance.Choose(len(healthy), func(i int) balance.Load { return healthy[i].load }, now)]
	}
	return r.moveAmong(healthy)
}

// A move is the start or end of one backend's outage.
type move struct {
	addr netip.Addr
	balance.Transition
}

// moves returns the outages that an answer from b starts or ends. A sick backend
// is out only if it failed while b was well, or the whole host's outage would
// be told once more for each address.
func (r *replicas) moves(b *backend, balanced bool, now time.Time) (moves []move) {
	set := func(b *backend, out bool) {
		if t, ok := b.outage.Set(out, now); ok {
			moves = append(moves, move{b.addr, t})
		}
	}
	if !b.sick(balanced) {
		set(b, false)
	}
	check := func(other *backend) {
		if other.addr != b.addr && other.sick(balanced) && other.failed.After(b.wellFrom) {
			set(other, true)
		}
	}
	if !balanced { // which uses it only until the addresses are known
		check(r.named)
	}
	for _, other := range r.pinned {
		check(other)
	}
	return moves
}

// moveAmong returns one of the candidates for a call that is not balanced, and
// makes it current if the current one is sick.
func (r *replicas) moveAmong(candidates []*backend) *backend {
	if slices.Contains(candidates, r.current) {
		return r.current
	}
	// One that is connected costs no handshake. Else each client draws its own.
	i := slices.IndexFunc(candidates, func(b *backend) bool { return b.transport != nil })
	if i < 0 {
		i = rand.IntN(len(candidates))
	}
	b := candidates[i]
	if r.current.sick(false) && !b.sick(false) {
		r.current = b
	}
	return b
}

// untried appends the backend of each listed address that is not among tried.
func (r *replicas) untried(tried []netip.Addr, balanced bool, healthy, sick []*backend) (_, _ []*backend) {
	for _, b := range r.pinned {
		// The named one has the connection already, but its next may go anywhere.
		if len(r.reached) == 1 && r.named.addr == b.addr && (!balanced || len(r.pinned) == 1) {
			b = r.named
		}
		switch {
		case slices.Contains(tried, b.addr):
		case b.sick(balanced):
			sick = append(sick, b)
		default:
			healthy = append(healthy, b)
		}
	}
	return healthy, sick
}
