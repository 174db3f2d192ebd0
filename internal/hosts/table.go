// Package hosts keeps what a Transport knows of each host. It has no goroutine,
// timer or queue: each rule is given the time, and catches up when it is asked.
package hosts

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// At most sets×ways hosts are known. Past that, a new one takes the place of
// the one in its set that was used longest ago.
const (
	sets = 256
	ways = 16
)

var seed = maphash.MakeSeed()

// A Table is safe for concurrent use, and its zero value knows no host. Finding
// a host takes no lock.
type Table struct {
	slots atomic.Pointer[[sets][ways]atomic.Pointer[Host]] // nil until the first is added
	added atomic.Uint64                                    // hosts so far, which is the clock for Host.used
	mu    sync.Mutex                                       // held to add one
}

// Empty reports whether no host was ever added.
func (t *Table) Empty() bool { return t.slots.Load() == nil }

// Find returns the named host, or nil if it is not known.
func (t *Table) Find(name string) *Host {
	slots := t.slots.Load()
	if slots == nil {
		return nil
	}
	key := maphash.String(seed, name) // so that a Host keeps no part of a URL alive
	set := &slots[key%sets]
	for i := range set {
		switch h := set[i].Load(); {
		case h == nil:
			return nil
		case h.key == key:
			if now := t.added.Load(); h.used.Load() != now {
				h.used.Store(now)
			}
			return h
		}
	}
	return nil
}

// Get returns the named host, and adds it if it is not known.
func (t *Table) Get(name string) *Host {
	if h := t.Find(name); h != nil {
		return h
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.Find(name); h != nil {
		return h
	}
	if t.Empty() {
		t.slots.Store(new([sets][ways]atomic.Pointer[Host]))
	}
	h := &Host{key: maphash.String(seed, name), bucket: newBucket()}
	h.used.Store(t.added.Add(1))
	set := &t.slots.Load()[h.key%sets]
	place := &set[0]
	for i := range set {
		other := set[i].Load()
		if other == nil {
			place = &set[i]
			break
		}
		if other.used.Load() < place.Load().used.Load() {
			place = &set[i]
		}
	}
	place.Store(h)
	return h
}
