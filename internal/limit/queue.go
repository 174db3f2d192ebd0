package limit

import (
	"cmp"
	"container/heap"
	"time"
)

// A waiter is a Claim in a queue.
type waiter struct {
	since, deadline time.Time
	failures        int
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

// A queue keeps its waiters in two orders, so that neither an admission nor a
// pause has to look at all of them.
type queue struct {
	oldest         waiters[byAge]
	soonest        waiters[byDeadline]
	arotherClients uint64
}

func (q *queue) head() *waiter {
	if len(q.oldest) == 0 {
		return nil
	}
	return q.oldest[0]
}

func (q *queue) join(since, deadline time.Time, failures int) *waiter {
	q.arotherClients++
	w := &waiter{since: since, deadline: deadline, failures: failures, arrival: q.arotherClients, woken: make(chan struct{}, 1)}
	heap.Push(&q.oldest, w)
	heap.Push(&q.soonest, w)
	return w
}

// leave takes w out, if it is still there.
func (q *queue) leave(w *waiter) {
	wasHead := q.head() == w
	q.oldest.remove(w)
	q.soonest.remove(w)
	if wasHead {
		q.wakeHead()
	}
}

func (q *queue) wakeHead() {
	if w := q.head(); w != nil {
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

// byAge puts a retry first among calls that a coarse clock makes equally old.
type byAge struct{}

func (byAge) index(w *waiter) *int { return &w.index[0] }
func (byAge) compare(a, b *waiter) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(b.failures, a.failures), cmp.Compare(a.arrival, b.arrival))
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
