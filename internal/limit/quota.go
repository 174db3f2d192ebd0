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

	// maxRivals is where more caution saves no more refusals, among five clients.
	maxRivals = 15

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

	// Other clients have requests in flight too, for which this many equal
	// shares are left.
	rivals  int
	refused serial
	blind   serial // requests up to this one went before any figure was known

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

func (q *quota) next(now time.Time, f flow) time.Time {
	q.expire(now)
	switch {
	case q.known() && f.pending >= q.share(q.figures[0].left):
		return q.figures[0].reset
	case !q.known() && q.capacity > 0 && f.pending >= q.share(q.capacity):
		return f.lastSent.Add(q.period)
	}
	return time.Time{}
}

// spentUntil returns the last reset of a figure with nothing left.
func (q *quota) spentUntil() (reset time.Time) {
	for _, f := range q.figures {
		if f.left <= 0 {
			reset = f.reset
		}
	}
	return reset
}

// hear takes in one answer's quotas, and returns how long any is spent for.
func (q *quota) hear(now time.Time, quotas []hint.Quota, sent serial) (wait time.Duration, spent bool) {
	if q.capacity == 0 {
		q.blind = sent
	}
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

// share returns how many of the requests that are left may be in flight.
func (q *quota) share(left int) int { return (left + q.rivals) / (q.rivals + 1) }

// overdrawn counts a refusal beside a spent quota. Somebody else is spending it
// too if the figures had room for the request, or if more is gone than this gate took.
func (q *quota) overdrawn(n, sent serial) {
	if q.refused++; n > q.blind || sent-q.refused < serial(q.capacity) {
		q.rivals = min(q.rivals+1, maxRivals)
	}
}

// metExactly counts a quota whose last request was this gate's.
func (q *quota) metExactly() { q.rivals = max(q.rivals-1, 0) }
