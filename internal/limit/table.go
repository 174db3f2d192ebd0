package limit

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// Past shards×perShard keys, a Table forgets those used longest ago, if
	// nothing that they know still matters. Past shards×maxPerShard it forgets
	// those too, and keeps only the keys that calls are using.
	shards      = 64
	perShard    = 64
	maxPerShard = 1024

	// sweep is how many old keys a new one looks at. More than one, so that a
	// table shrinks again; few, so that many busy keys do not make it slow.
	sweep = 4
)

// A Table holds the gates of one Limiter. Its zero value is ready, and it is
// safe for concurrent use.
type Table struct {
	shards [shards]shard
	store  storeHealth
}

// A shard's lock guards its gates too. It is never held while anything waits.
type shard struct {
	mu     sync.Mutex
	gates  map[uint64]*gate
	recent list.List // of *gate, the latest used first
}

// Acquire waits until c may be sent. Its error is ErrLeft, or a *Late, also at
// the context's deadline, or else context.Canceled. The Permit keeps ctx, which
// is the call's.
func (t *Table) Acquire(ctx context.Context, r Rules, c Claim) (*Permit, error) {
	g, now := t.lock(r, c.Key)
	w := &wait{claim: c, permit: newPermit(ctx, g, &c), ends: now.Add(c.Within)}
	w.waiter = waiter{
		history: c.Previous.historyAt(g), route: g.routes.find(c.Path),
		since: c.Since, deadline: w.ends.Add(-g.latency.needed(c.Within)),
	}
	g.queue.join(&w.waiter)
	g.mu.Unlock()
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	return w.permit, nil
}

// TryAcquire returns nil unless c can go at once, ahead of nobody. It does not
// wait for the Store, which is charged afterwards.
func (t *Table) TryAcquire(ctx context.Context, r Rules, c Claim) *Permit {
	g, now := t.lock(r, c.Key)
	defer g.mu.Unlock()
	w := waiter{history: c.Previous.historyAt(g), route: g.routes.find(c.Path)}
	if !g.open(now, &w) {
		return nil
	}
	g.reservation.charge(ctx, now)
	p := newPermit(ctx, g, &c)
	p.request = g.send(now, &w)
	return p
}

// lock returns key's gate, locked, and the time.
func (t *Table) lock(r Rules, key string) (*gate, time.Time) {
	sum := hash(key)
	s := &t.shards[sum%shards]
	now := time.Now()
	s.mu.Lock()
	if g := s.gates[sum]; g != nil {
		s.recent.MoveToFront(g.entry)
		if now.Before(g.lastSent) { // another call got the lock first
			now = time.Now()
		}
		return g, now
	}
	s.makeRoom(now)
	g := newGate(r)
	g.mu, g.hash, g.entry = &s.mu, sum, s.recent.PushFront(g)
	if r.Store != nil {
		g.reservation = newReservation(r, key, &t.store)
	}
	s.gates[sum] = g
	return g, now
}

func (s *shard) makeRoom(now time.Time) {
	if s.gates == nil {
		s.gates = map[uint64]*gate{}
	}
	for i := 0; i < sweep && len(s.gates) >= perShard; i++ {
		g := s.recent.Back().Value.(*gate)
		if g.inUse() || g.matters(now) && len(s.gates) < maxPerShard {
			s.recent.MoveToFront(g.entry)
			continue
		}
		s.recent.Remove(g.entry)
		delete(s.gates, g.hash)
	}
}
