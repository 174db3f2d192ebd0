package limit

import (
	"cmp"
	"container/heap"
	"time"
)

// A waiter is a Claim in a queue.
type waiter struct {
	history
	route           int
	since, deadline time.Time
	arrival         uint64
	index           [2]int        // in the heap of each order; -1 if it is not there
	woken           chan struct{} // something changed that it should look at
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// lane returns the number of the lane that w waits in.
func (w *waiter) lane() int {
	if w.suspect() {
		return 2*w.route + 1
	}
	return 2 * w.route
}

// A queue keeps its waiters by age and by deadline, so that neither an admission
// nor a pause has to look at all of them. Each route has a lane for its suspect
// calls and one for the rest, so that a lane which is held blocks no other.
type queue struct {
	lanes    []waiters[byAge]
	soonest  waiters[byDeadline]
	length   int
	arrivals uint64
}

// leads reports whether w is at the head of its lane.
func (q *queue) leads(w *waiter) bool { return w.index[0] == 0 }

// heads yields the head of each lane.
func (q *queue) heads(yield func(*waiter) bool) {
	for _, lane := range q.lanes {
		if len(lane) > 0 && !yield(lane[0]) {
			return
		}
	}
}

func (q *queue) join(w *waiter) {
	q.length++
	q.arrivals++
	w.arrival, w.woken = q.arrivals, make(chan struct{}, 1)
	for len(q.lanes) <= w.lane() {
		q.lanes = append(q.lanes, nil)
	}
	heap.Push(&q.lanes[w.lane()], w)
	heap.Push(&q.soonest, w)
}

func (q *queue) leave(w *waiter) {
	led := q.leads(w)
	q.length--
	q.lanes[w.lane()].remove(w)
	q.soonest.remove(w)
	if led {
		q.wakeHeads()
	}
}

func (q *queue) wakeHeads() {
	for w := range q.heads {
		w.wake()
	}
}

// wakeDue wakes the waiters that cannot wait until t, each only once.
func (q *queue) wakeDue(t time.Time) {
	for len(q.soonest) > 0 && !q.soonest[0].deadline.After(t) {
		heap.Pop(&q.soonest).(*waiter).wake()
	}
}

type order interface {
	compare(a, b *waiter) int
	index(*waiter) *int
}

// compareAge puts a retry first among calls that a coarse clock makes equally old.
func compareAge(a, b *waiter) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(b.attempts, a.attempts), cmp.Compare(a.arrival, b.arrival))
}

// byAge is the order within a lane. Suspect calls take turns, so that none spends
// all its attempts on probes.
type byAge struct{}

func (byAge) index(w *waiter) *int { return &w.index[0] }
func (byAge) compare(a, b *waiter) int {
	if a.suspect() && a.refusals != b.refusals {
		return cmp.Compare(a.refusals, b.refusals)
	}
	return compareAge(a, b)
}

type byDeadline struct{}

func (byDeadline) index(w *waiter) *int     { return &w.index[1] }
func (byDeadline) compare(a, b *waiter) int { return a.deadline.Compare(b.deadline) }

// waiters is a heap.Interface.
type waiters[O order] []*waiter

func (h waiters[O]) order() (o O)       { return o }
func (h waiters[O]) Len() int           { return len(h) }
func (h waiters[O]) Less(i, j int) bool { return h.order().compare(h[i], h[j]) < 0 }

func (h waiters[O]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	*h.order().index(h[i]), *h.order().index(h[j]) = i, j
}

func (h *waiters[O]) Push(x any) {
	w := x.(*waiter)
	*h.order().index(w) = len(*h)
	*h = append(*h, w)
}

func (h *waiters[O]) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h.order().index(w) = -1
	(*h)[last] = nil
	if *h = (*h)[:last]; last == 0 {
		*h = nil // an idle key keeps nothing of a long queue
	}
	return w
}

func (h *waiters[O]) remove(w *waiter) {
	if i := *h.order().index(w); i >= 0 {
		heap.Remove(h, i)
	}
}
