package limit

import (
	"slices"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

const (
	// maxFigures leaves room for a few quotas, whose resets are each read with
	// some jitter.
	maxFigures = 8

	// plenty stands for any larger figure, so that it fits an int.
	plenty = 1 << 30
)

// A figure says that only so many more requests are welcome before a reset.
type figure struct {
	left  int
	reset time.Time
}

// covers reports whether keeping to f keeps to other too.
func (f figure) covers(other figure) bool {
	return f.left <= other.left && !f.reset.Before(other.reset)
}

// A quota holds what answers have said about the requests that remain. Those
// with no answer yet are taken to be missing from every figure.
type quota struct {
	figures []figure // lowest first; none covers another, so that is soonest first too

	// Between a reset and the next figure, these stand in for one.
	capacity int           // the most requests that a window was seen to take
	period   time.Duration // the furthest that its reset was seen to be
}

func (q *quota) known() bool { return len(q.figures) > 0 }

func (q *quota) expire(now time.Time) {
	for q.known() && !q.figures[0].reset.After(now) {
		q.figures = slices.Delete(q.figures, 0, 1)
	}
}

func (q *quota) next(now, lastSent time.Time, pending int) time.Time {
	q.expire(now)
	switch {
	case q.known() && pending >= q.figures[0].left:
		return q.figures[0].reset
	case !q.known() && q.capacity > 0 && pending >= q.capacity:
		return lastSent.Add(q.period)
	}
	return time.Time{}
}

// hear takes in one answer's quotas, and returns how long any is spent for.
func (q *quota) hear(now time.Time, quotas []hint.Quota) (wait time.Duration, spent bool) {
	q.expire(now)
	lowest := figure{left: plenty + 1}
	for _, reported := range quotas {
		reset := min(reported.Reset, MaxPause)
		f := figure{int(min(reported.Remaining, plenty)), now.Add(reset)}
		if f.left == 0 {
			wait, spent = max(wait, reset), true
		}
		if !reported.Requests || reset == 0 {
			continue
		}
		q.add(f)
		if f.left < lowest.left {
			lowest = f
		}
	}
	switch {
	case lowest.left <= plenty:
		q.capacity, q.period = max(q.capacity, lowest.left+1), max(q.period, lowest.reset.Sub(now))
	case q.capacity > 0 && !q.known():
		q.capacity = min(q.capacity+1, plenty) // the server may have stopped counting
	}
	return wait, spent
}

func (q *quota) add(f figure) {
	if slices.ContainsFunc(q.figures, func(old figure) bool { return old.covers(f) }) {
		return
	}
	q.figures = slices.DeleteFunc(q.figures, f.covers)
	i, _ := slices.BinarySearchFunc(q.figures, f.reset, func(old figure, t time.Time) int { return old.reset.Compare(t) })
	q.figures = slices.Insert(q.figures, i, f)
	if len(q.figures) > maxFigures {
		q.merge()
	}
}

// merge replaces the two figures whose resets are closest by one that covers both.
func (q *quota) merge() {
	gap := func(i int) time.Duration { return q.figures[i].reset.Sub(q.figures[i-1].reset) }
	closest := 1
	for i := 2; i < len(q.figures); i++ {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	q.figures[closest-1].reset = q.figures[closest].reset
	q.figures = slices.Delete(q.figures, closest, closest+1)
}

// spend counts a request that brought no figure of its own.
func (q *quota) spend() {
	for i := range q.figures {
		q.figures[i].left--
	}
}
