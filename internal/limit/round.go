package limit

import (
	"math"
	"time"
)

const (
	// A round has a request for each permit in use, and at least this many.
	minRound = 20

	// shortestAnswer hides the differences that a scheduler makes.
	shortestAnswer = 5 * time.Millisecond
)

// A round is some requests that went in a row, under one concurrency limit.
type round struct {
	after  serial // the last request before it
	size   int
	peak   int     // the most in flight
	filled instant // when its last request went; zero until then

	ended, failed int
	overtaken     int // answers to later requests

	// The times of those that were accepted, in seconds.
	n, sum, squares float64
}

func (r *round) send(req request) {
	burstGoesOn := req.inFlight > r.peak && req.number == r.after+serial(r.size)+1
	if r.filled > 0 && !burstGoesOn {
		return
	}
	r.size, r.peak, r.filled = r.size+1, max(r.peak, req.inFlight), 0
	if r.size >= max(r.peak, minRound) {
		r.filled = req.sent
	}
}

// end counts the end of a request, and reports whether the round is over. A long poll
// must hold nothing up, so it is once nearly all have ended, or as many later ones.
func (r *round) end(now instant, req request, v Verdict) (over bool) {
	switch {
	case req.number <= r.after:
	case req.number > r.after+serial(r.size):
		r.overtaken++
	default:
		if r.ended++; v == Accepted && !req.minor {
			r.add(now.sub(req.sent))
		} else if (v == Failed || v == Refused) && !req.suspect() {
			r.failed++
		}
	}
	if r.filled == 0 || 10*r.ended < 9*r.size && r.overtaken < r.size {
		return false
	}
	for range r.size - r.ended { // to leave these out would hide a queue
		r.add(now.sub(r.filled))
	}
	return true
}

func (r *round) add(took time.Duration) {
	x := max(took, shortestAnswer).Seconds()
	r.n, r.sum, r.squares = r.n+1, r.sum+x, r.squares+x*x
}

// delay returns the mean answer time in seconds, between bounds of two standard errors.
// A sample that missed the long answers has too small an error as well, so the upper
// bound takes the error as a share of itself.
func (r *round) delay() (low, mean, high float64) {
	mean = r.sum / r.n
	low = mean - 2*math.Sqrt(max(r.squares/r.n-mean*mean, 0)/r.n)
	return low, mean, mean / max(low/mean, 0.1)
}
