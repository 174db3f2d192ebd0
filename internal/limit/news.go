package limit

import "time"

// A Change is news of a key: a pause, or else the limits that are now learned.
type Change struct {
	Host     string // of the Claim that saw it
	Pause    time.Duration
	Rate     float64 // zero: none
	InFlight int     // zero: none
}

// news remembers what has been told of a key, so that each change is told once.
type news struct {
	pausedUntil instant
	pause       time.Duration

	rate     float64
	inFlight int

	// Concurrency limits: the highest since none was found, the last seen, and the last cut to.
	highest, last, found int
}

// paused reports whether a pause until then is news. One that goes on from the
// last is not, unless it is twice as long.
func (n *news) paused(now, until instant) bool {
	d := until.sub(now)
	told := now < n.pausedUntil && d < 2*n.pause
	if d < time.Second && !told {
		return false
	}
	if n.pausedUntil = max(n.pausedUntil, until); !told {
		n.pause = d
	}
	return !told
}

// limited reports whether the limits are news. rate is zero if there is none. The
// concurrency limit is always there and mostly growing, so it counts as found only
// when it has been cut well, and as gone once it has grown far past that. Under a
// rate it seldom binds, and its moves are no news.
func (n *news) limited(rate float64, limit int) bool {
	switch {
	case limit < n.last && 5*limit <= 4*n.highest:
		n.found = limit
	case n.found > 0 && limit > max(4*n.found, firstLimit):
		n.found, n.highest = 0, 0
	}
	n.last, n.highest = limit, max(n.highest, limit)
	if !far(rate, n.rate) && (rate > 0 || !far(n.found, n.inFlight)) {
		return false
	}
	n.rate, n.inFlight = rate, n.found
	return true
}

func far[T int | float64](a, b T) bool { return a != b && max(a, b) >= 2*min(a, b) }
