package balance

import (
	"math/rand/v2"
	"time"
)

const (
	// A backend that has lost its calls by being slow gets no new samples, so its
	// speed is forgotten after this long.
	speedLasts = 10 * time.Second

	// Less of a difference than this is noise, however many times it is.
	noise = 5 * time.Millisecond

	enough = 8 // answers to judge a speed by
)

// Load is how busy and how quick a backend is.
type Load struct {
	InFlight int
	took     time.Duration // a moving average of its answers
	sampled  time.Time
	samples  int
}

// Sample takes in the time of an answer.
func (l *Load) Sample(took time.Duration, now time.Time) {
	switch {
	case now.Sub(l.sampled) >= speedLasts:
		l.took, l.samples = took, 0
	case l.samples < enough: // the first answers include a dial and a handshake
		l.took = min(l.took, took)
	default: // one stall is not slowness
		l.took += (min(took, 2*l.took+noise) - l.took) / 8
	}
	l.samples, l.sampled = min(l.samples+1, enough), now
}

func (l *Load) known(now time.Time) bool {
	return l.samples == enough && now.Sub(l.sampled) < speedLasts
}

func (l *Load) muchSlowerThan(other Load, now time.Time) bool {
	return l.known(now) && other.known(now) && l.took > 2*other.took+noise
}

// Choose returns the better of two of n backends, drawn at random. Always taking
// the best would send every client to the same one.
func Choose(n int, load func(i int) Load, now time.Time) int {
	if n == 1 {
		return 0
	}
	i := rand.IntN(n)
	j := (i + 1 + rand.IntN(n-1)) % n
	a, b := load(i), load(j)
	if a.muchSlowerThan(b, now) || b.InFlight < a.InFlight && !b.muchSlowerThan(a, now) {
		return j
	}
	return i
}
