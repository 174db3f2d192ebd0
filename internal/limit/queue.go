package limit

import (
	"cmp"
	"container/heap"
)

// A waiter is a Claim in a queue.
type waiter struct {
	history
	route           *route
	since, deadline instant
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

// leads reports whether w is at the head of its lane.
func (w *waiter) leads() bool { return w.index[byAge] == 0 }

// before puts the oldest call first, and a retry among those that a coarse clock
// makes equally old.
func (w *waiter) before(other *waiter) bool {
	return cmp.Or(cmp.Compare(w.since, other.since), cmp.Compare(other.attempts, w.attempts), cmp.Compare(w.arrival, other.arrival)) < 0
}

// A queue keeps its waiters by age and by deadline, so that neither an admission
// nor a pause has to look at all of them. Each route has its own lane, so that one
// which is held blocks no other.
type queue struct {
	lanes    []waiters
	soonest  waiters
	length   int
	arrivals uint64
}

// heads yields the head of each lane.
func (q *queue) heads(yield func(*waiter) bool) {
	for _, lane := range q.lanes {
		if lane.Len() > 0 && !yield(lane.all[0]) {
			return
		}
	}
}

func (q *queue) join(w *waiter) {
	q.length++
	q.arrivals++
	w.arrival, w.woken = q.arrivals, make(chan struct{}, 1)
	for len(q.lanes) <= w.route.number {
		q.lanes = append(q.lanes, waiters{order: byAge})
	}
	heap.Push(&q.lanes[w.route.number], w)
	heap.Push(&q.soonest, w)
}

func (q *queue) leave(w *waiter) {
	led := w.leads()
	q.length--
	heap.Remove(&q.lanes[w.route.number], w.index[byAge])
	if i := w.index[byDeadline]; i >= 0 {
		heap.Remove(&q.soonest, i)
	}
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
func (q *queue) wakeDue(t instant) {
	for q.soonest.Len() > 0 && q.soonest.all[0].deadline <= t {
		heap.Pop(&q.soonest).(*waiter).wake()
	}
}

// The orders that waiters are kept in.
const (
	byDeadline = iota
	byAge
)

// waiters is a heap.Interface.
type waiters struct {
	order int
	all   []*waiter
}

func (h *waiters) Len() int { return len(h.all) }

func (h *waiters) Less(i, j int) bool {
	if h.order == byAge {
		return h.all[i].before(h.all[j])
	}
	return h.all[i].deadline < h.all[j].deadline
}

func (h *waiters) Swap(i, j int) {
	h.all[i], h.all[j] = h.all[j], h.all[i]
	h.all[i].index[h.order], h.all[j].index[h.order] = i, j
}

func (h *waiters) Push(x any) {
	w := x.(*waiter)
	w.index[h.order], h.all = len(h.all), append(h.all, w)
}

func (h *waiters) Pop() any {
	last := len(h.all) - 1
	w := h.all[last]
	w.index[h.order], h.all[last] = -1, nil
	if h.all = h.all[:last]; last == 0 {
		h.all = nil // an idle key keeps nothing of a long queue
	}
	return w
}
