// Package backoff works out the window of each wait, and draws from it.
package backoff

import (
	"math"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const (
	// Unlimited, as Attempts, never runs out.
	Unlimited = math.MaxInt

	// MinWait keeps a policy with tiny delays from spinning.
	MinWait = 10 * time.Millisecond

	// quickRetries is how many may come sooner than that.
	quickRetries = 10
)

// A Backoff is the part of a policy that decides the waits. Its fields are
// valid, and have their defaults.
type Backoff struct {
	Attempts   int
	Base, Cap  time.Duration
	Multiplier float64
	Schedule   []time.Duration // if it is not nil, it replaces the three above
	Low, High  float64         // the jitter
	Elastic    bool            // Base is a default, so Fit may shrink it
}

// Fit returns b for a call that has so much time, and the factor by which its
// waits have shrunk.
func (b Backoff) Fit(limit time.Duration) (Backoff, float64) {
	// The last of the four default waits can begin this late, and must last 8s.
	const enough = (2 + 4 + 8 + 8) * time.Second
	if !b.Elastic || limit >= enough {
		return b, 1
	}
	scale := max(limit, 0).Seconds() / enough.Seconds()
	b.Base = span.Scale(b.Base, scale)
	return b, scale
}

// Exhausted reports whether an attempt, counted from 1, is the last.
func (b *Backoff) Exhausted(attempt int) bool {
	return attempt >= b.Attempts && b.Attempts != Unlimited
}

// Window returns the range of the wait after a round of attempts, counted from 1.
func (b *Backoff) Window(round int) (lo, hi time.Duration) {
	if b.Schedule != nil {
		d := b.Schedule[min(round, len(b.Schedule))-1]
		return span.Scale(d, b.Low), span.Scale(d, b.High)
	}
	growth := math.Pow(b.Multiplier, float64(round-1))
	if hi = span.Scale(b.Base, growth*b.High); hi < b.Cap {
		return span.Scale(b.Base, growth*b.Low), hi
	}
	// Cutting each draw off at the cap would send every caller at once.
	return min(span.Scale(b.Cap, b.Low/b.High), b.Cap), b.Cap
}

// Longest returns the most that all the waits of one call can add up to.
func (b *Backoff) Longest() time.Duration {
	if b.Attempts == Unlimited {
		return span.Forever
	}
	// Past this many, each wait counts as the last, which none of them exceeds.
	const summed = 1000
	waits := b.Attempts - 1
	exact := min(waits, max(summed, len(b.Schedule)))
	var sum time.Duration
	for round := 1; round <= exact; round++ {
		_, hi := b.Window(round)
		sum = span.Add(sum, hi)
	}
	if waits > exact {
		_, hi := b.Window(waits)
		sum = span.Add(sum, span.Scale(hi, float64(waits-exact)))
	}
	return sum
}

// A Wait is the window of one wait, with the server's hint in it.
type Wait struct {
	lo, hi time.Duration

	// Hinted is how much of it the hint added.
	Hinted time.Duration
}

// Next returns the wait after a round, which brought the call to so many
// attempts. A hint moves the whole window up, so that callers stay spread.
func (b *Backoff) Next(round, attempts int, hint time.Duration) Wait {
	lo, hi := b.Window(round)
	if attempts > quickRetries {
		lo, hi = max(lo, MinWait), max(hi, MinWait)
	}
	shift := max(hint, lo) - lo
	return Wait{lo: lo + shift, hi: span.Add(hi, shift), Hinted: shift}
}

// Draw returns a wait that ends within the time left, if there is one. It leaves
// room, as far as it can, for an attempt that takes as long as the last took.
func (w Wait) Draw(left, took time.Duration) (time.Duration, bool) {
	if w.lo >= left {
		return 0, false
	}
	latest := left - 1 - min(took, (left-1-w.lo)/2)
	return span.Draw(w.lo, min(w.hi, latest)), true
}
