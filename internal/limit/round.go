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
	after     serial // the last request before it
	size      int
	filled    time.Time // when its last request went; zero until then
	peak      int       // the most in flight
	ended     int
	overtaken int // answers to later requests

	accepted, failed int
	sum, squares     float64
}

func (r *round) send(req request) {
	burstGoesOn := req.inFlight > r.peak && req.number == r.after+serial(r.size)+1
	if !r.filled.IsZero() && !burstGoesOn {
		return
	}
	r.size, r.peak, r.filled = r.size+1, max(r.peak, req.inFlight), time.Time{}
	if r.size >= max(r.peak, minRound) {
		r.filled = req.sent
	}
}

// end counts the end of request n, and reports whether it is one of the round's.
func (r *round) end(n serial) bool {
	switch {
	case n <= r.after:
		return false
	case n > r.after+serial(r.size):
		r.overtaken++
		return false
	}
	r.ended++
	return true
}

func (r *round) add(took time.Duration) {
	x := max(took, shortestAnswer).Seconds()
	r.accepted, r.sum, r.squares = r.accepted+1, r.sum+x, r.squares+x*x
}

// close reports whether the round is over. A long poll must hold nothing up, so it
// is once nearly all have ended, or as many later ones. The rest have taken as long
// as they have waited so far: to leave them out would hide a queue.
func (r *round) close(now time.Time) bool {
	if r.filled.IsZero() || 10*r.ended < 9*r.size && r.overtaken < r.size {
		return false
	}
	for range r.size - r.ended {
		r.add(now.Sub(r.filled))
	}
	return true
}

// delay returns the mean answer time in seconds, and its standard error.
func (r *round) delay() (mean, stderr float64) {
	n := float64(r.accepted)
	mean = r.sum / n
	return mean, math.Sqrt(max(r.squares/n-mean*mean, 0) / n)
}

// lossy reports whether more failed than chance explains.
func (r *round) lossy() bool { return 10*r.failed >= r.size }
