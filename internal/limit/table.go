package limit

import (
	"container/list"
	"context"
	"sync"
)

const (
	// Past usualKeys, a Table forgets those used longest ago, if nothing that they
	// know still matters. Past maxKeys it forgets those too, and keeps only the keys
	// that calls are using.
	usualKeys = 1 << 12
	maxKeys   = 1 << 16

	// sweep is how many old keys a new one looks at. More than one, so that a
	// table shrinks again; few, so that many busy keys do not make it slow.
	sweep = 4
)

// A Table holds the gates of one Limiter. Its zero value is ready, and it is
// safe for concurrent use.
type Table struct {
	mu     sync.Mutex // guards the gates and their Permits too, and is never held while anything waits
	gates  map[uint64]*gate
	recent list.List // of *gate, the latest used first
	health storeHealth
}

// Acquire waits until c may be sent. Its error is ErrLeft, or a *Late, also at
// the context's deadline, or else context.Canceled. The Permit keeps ctx, which
// is the call's.
func (t *Table) Acquire(ctx context.Context, r Rules, c Claim) (*Permit, error) {
	t.mu.Lock()
	now := clock()
	p, waiter := t.newPermit(ctx, now, r, &c)
	w := &wait{waiter: waiter, claim: c, permit: p, ends: now.add(c.Within)}
	w.deadline = w.ends.add(-p.gate.latency.needed(c.Within))
	p.gate.queue.join(&w.waiter)
	t.mu.Unlock()
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// TryAcquire returns nil unless c can go at once, ahead of nobody. It does not
// wait for the Store, which is charged afterwards.
func (t *Table) TryAcquire(ctx context.Context, r Rules, c Claim) *Permit {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := clock()
	p, w := t.newPermit(ctx, now, r, &c)
	if !p.gate.open(now, &w) {
		return nil
	}
	p.gate.reservation.charge(ctx, now)
	p.request = p.gate.send(now, &w)
	return p
}

// newPermit returns c's Permit, which is yet to be given its request, and c's place in line.
func (t *Table) newPermit(ctx context.Context, now instant, r Rules, c *Claim) (*Permit, waiter) {
	g := t.gate(now, r, c.Key)
	p := &Permit{mu: &t.mu, ctx: ctx, gate: g, log: c.Log, host: c.Host, storeTime: c.Within / 4}
	if last := c.Previous; last != nil {
		if p.storeTime = last.storeTime; last.gate == g {
			p.history = last.history
		}
	}
	w := g.newWaiter(now, instantOf(c.Since), c.Path, p.history)
	p.route = w.route
	return p, w
}

func (t *Table) gate(now instant, r Rules, key string) *gate {
	sum := hash(key)
	if g := t.gates[sum]; g != nil {
		t.recent.MoveToFront(g.entry)
		return g
	}
	t.makeRoom(now)
	g := newGate(r)
	g.hash, g.entry, t.gates[sum] = sum, t.recent.PushFront(g), g
	if r.Store != nil {
		g.reservation = newReservation(r, key, &t.health)
	}
	return g
}

func (t *Table) makeRoom(now instant) {
	if t.gates == nil {
		t.gates = map[uint64]*gate{}
	}
	for i := 0; i < sweep && len(t.gates) >= usualKeys; i++ {
		g := t.recent.Back().Value.(*gate)
		if g.inUse() || g.matters(now) && len(t.gates) < maxKeys {
			t.recent.MoveToFront(g.entry)
			continue
		}
		t.recent.Remove(g.entry)
		delete(t.gates, g.hash)
	}
}
