package limit

import (
	"slices"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

const (
	// maxRemaining leaves room for a few quotas, whose resets are each read with
	// some jitter.
	maxRemaining = 8

	// maxOtherClients is where more caution saves no more refusals, among five clients.
	maxOtherClients = 15
)

// A remaining quota says that only so many more requests are welcome before a reset.
type remaining struct {
	left  int
	reset time.Time
}

// covers reports whether keeping to r keeps to other too.
func (r remaining) covers(other remaining) bool {
	return r.left <= other.left && !r.reset.Before(other.reset)
}

func spentInOtherUnits(q hint.Quota) bool { return q.Remaining == 0 && !q.Requests }

// A quota holds what answers have said about the requests that remain. Those
// with no answer yet are taken to be missing from every remaining quota.
type quota struct {
	name      uint64      // a hash
	remaining []remaining // lowest first; none covers another, so that is soonest first too

	// Requests that may have been counted, though their answers reported no quota.
	unreported int
	lastSpent  time.Time

	// Other clients have requests in flight too, for which this many equal
	// shares are left.
	otherClients int
	refused      serial
	blind        serial // requests up to this one went before any remaining quota was known

	// Between a reset and the next stated quota, these stand in for it.
	capacity int           // the most requests that a window was seen to take
	period   time.Duration // the furthest that its reset was seen to be
	lapses   time.Time     // a period after the last reset
}

func (q *quota) known() bool { return len(q.remaining) > 0 }

func (q *quota) expire(now time.Time) {
	for q.known() && !q.remaining[0].reset.After(now) {
		q.remaining = slices.Delete(q.remaining, 0, 1)
	}
}

func (q *quota) next(now time.Time, pending int) time.Time {
	q.expire(now)
	switch {
	case q.known() && pending+q.unreported >= q.share(q.remaining[0].left):
		if pending == 0 && q.remaining[0].left > 0 { // it is only thought to be spent
			return sooner(q.remaining[0].reset, q.lastSpent.Add(doubtedPause))
		}
		return q.remaining[0].reset
	case !q.known() && q.capacity > 0 && pending >= q.share(q.capacity):
		return q.lapses
	}
	return time.Time{}
}

// spentUntil returns the last reset of a quota with nothing left.
func (q *quota) spentUntil() (reset time.Time) {
	for _, r := range q.remaining {
		if r.left <= 0 {
			reset = r.reset
		}
	}
	return reset
}

// record takes in one answer's quotas, and returns how long any is spent for.
func (q *quota) record(now time.Time, quotas []hint.Quota, sent serial) (wait time.Duration) {
	if q.capacity == 0 {
		q.blind = sent
	}
	q.expire(now)
	q.unreported = 0
	lowest := remaining{left: plenty + 1}
	for _, reported := range quotas {
		reset := min(reported.Reset, MaxPause)
		r := remaining{int(min(reported.Remaining, plenty)), now.Add(reset)}
		if r.left == 0 {
			wait = max(wait, reported.Reset)
		}
		if !reported.Requests && r.left > 0 || reset == 0 {
			continue
		}
		if q.add(r); reported.Requests && r.left < lowest.left {
			lowest = r
		}
	}
	if lowest.left <= plenty {
		q.capacity, q.period = max(q.capacity, lowest.left+1), max(q.period, lowest.reset.Sub(now))
		q.lapses = lowest.reset.Add(q.period)
	}
	return wait
}

func (q *quota) add(r remaining) {
	if slices.ContainsFunc(q.remaining, func(old remaining) bool { return old.covers(r) }) {
		return
	}
	q.remaining = slices.DeleteFunc(q.remaining, r.covers)
	i, _ := slices.BinarySearchFunc(q.remaining, r.reset, func(old remaining, t time.Time) int { return old.reset.Compare(t) })
	q.remaining = slices.Insert(q.remaining, i, r)
	if len(q.remaining) > maxRemaining {
		q.merge()
	}
}

// merge replaces the two quotas whose resets are closest by one that covers both.
func (q *quota) merge() {
	gap := func(i int) time.Duration { return q.remaining[i].reset.Sub(q.remaining[i-1].reset) }
	closest := 1
	for i := 2; i < len(q.remaining); i++ {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	q.remaining[closest-1].reset = q.remaining[closest].reset
	q.remaining = slices.Delete(q.remaining, closest, closest+1)
}

// spend counts a request that brought no quota of its own.
func (q *quota) spend(now time.Time) {
	if q.expire(now); q.capacity > 0 && !q.known() {
		q.capacity = min(q.capacity+1, plenty) // the server may have stopped counting
	}
	q.unreported, q.lastSpent = q.unreported+1, now
}

// share returns how many of the requests that are left may be in flight.
func (q *quota) share(left int) int { return (left + q.otherClients) / (q.otherClients + 1) }

// overdrawn counts a refusal beside a spent quota. Somebody else is spending it
// too if the known quotas had room for the request, or if more is gone than this
// gate took.
func (q *quota) overdrawn(n, sent serial) {
	if q.refused++; n > q.blind || sent-q.refused < serial(q.capacity) {
		q.otherClients = min(q.otherClients+1, maxOtherClients)
	}
}

// metExactly counts a quota whose last request was this gate's.
func (q *quota) metExactly() { q.otherClients = max(q.otherClients-1, 0) }
