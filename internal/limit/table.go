package limit

import (
	"container/list"
	"context"
	"hash/maphash"
	"sync"
	"time"
)

const (
	// A Table keeps about shards×perShard keys. Past that it forgets those used
	// longest ago, but none that has waiters, permits or a pause.
	shards   = 64
	perShard = 64

	// sweep is how many old keys a new one looks at. More than one, so that a
	// table shrinks again; few, so that many busy keys do not make it slow.
	sweep = 4
)

var seed = maphash.MakeSeed()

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

// Acquire waits until c may be sent. Its error is a *Late, also at the context's
// deadline, or else context.Canceled. The Permit keeps ctx, which is the call's.
func (t *Table) Acquire(ctx context.Context, r Rules, c Claim) (*Permit, error) {
	g, now := t.lock(r, c.Key)
	if r.Store == nil && g.open(now, c.Failures) {
		number := g.send(now, c.Failures)
		g.mu.Unlock()
		return &Permit{ctx: ctx, table: t, gate: g, number: number, log: c.Log}, nil
	}
	w := g.queue.join(c.Since, now.Add(c.Within), c.Failures)
	g.mu.Unlock()

	number, err := g.wait(ctx, c, w)
	if err != nil {
		return nil, err
	}
	return &Permit{ctx: ctx, table: t, gate: g, number: number, log: c.Log}, nil
}

// TryAcquire returns nil unless c can go at once, ahead of nobody. It does not
// ask the Store, so it always returns nil under a shared Rate.
func (t *Table) TryAcquire(ctx context.Context, r Rules, c Claim) *Permit {
	if r.Store != nil && r.Rate > 0 {
		return nil
	}
	g, now := t.lock(r, c.Key)
	defer g.mu.Unlock()
	if !g.open(now, c.Failures) {
		return nil
	}
	return &Permit{ctx: ctx, table: t, gate: g, number: g.send(now, c.Failures), log: c.Log}
}

// paused returns what is left of the pause of the key with this hash.
func (t *Table) paused(hash uint64) time.Duration {
	s := &t.shards[hash%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gates[hash]; g != nil {
		return max(time.Until(g.pausedUntil()), 0)
	}
	return 0
}

// lock returns key's gate, locked, and the time.
func (t *Table) lock(r Rules, key string) (*gate, time.Time) {
	hash := maphash.String(seed, key)
	s := &t.shards[hash%shards]
	now := time.Now()
	s.mu.Lock()
	if g := s.gates[hash]; g != nil {
		s.recent.MoveToFront(g.entry)
		if now.Before(g.lastSent) { // another call got the lock first
			now = time.Now()
		}
		return g, now
	}
	s.makeRoom(now)
	g := newGate(r)
	g.mu, g.hash, g.entry = &s.mu, hash, s.recent.PushFront(g)
	if r.Store != nil {
		g.reservation = newReservation(r, key, &t.store)
	}
	s.gates[hash] = g
	return g, now
}

func (s *shard) makeRoom(now time.Time) {
	if s.gates == nil {
		s.gates = map[uint64]*gate{}
	}
	for i := 0; i < sweep && len(s.gates) >= perShard; i++ {
		g := s.recent.Back().Value.(*gate)
		if g.busy(now) {
			s.recent.MoveToFront(g.entry)
			continue
		}
		s.recent.Remove(g.entry)
		delete(s.gates, g.hash)
	}
}
