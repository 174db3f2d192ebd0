package limit

import (
	"container/list"
	"hash/maphash"
	"sync"
	"time"
)

const (
	// A Table keeps about shards×perShard keys. Past that it forgets those used
	// longest ago, but none that has waiters, places or a pause.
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

func (t *Table) locate(key string) (*shard, uint64) {
	hash := maphash.String(seed, key)
	return &t.shards[hash%shards], hash
}

// lock returns key's gate, locked, and the time.
func (t *Table) lock(r Rules, key string) (*gate, time.Time) {
	s, hash := t.locate(key)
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
		g.booking = newBooking(r, key, &t.store)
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
