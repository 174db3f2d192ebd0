package rebound

import (
	"math"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// Delay returns a jittered wait to follow the given attempt, counted from 1.
// After the last attempt, ok is false. It is for callers that do the waiting
// themselves, such as a job queue.
//
// An invalid field is treated as unset, so that a typo never empties a queue.
func (p Policy) Delay(attempt int) (d time.Duration, ok bool) {
	lo, hi, ok := p.DelayRange(attempt)
	return span.Draw(lo, hi), ok
}

// DelayRange returns the least and the most that [Policy.Delay] can return.
func (p Policy) DelayRange(attempt int) (lo, hi time.Duration, ok bool) {
	b, attempt := p.backoff(), max(attempt, 1)
	if b.exhausted(attempt) {
		return 0, 0, false
	}
	lo, hi = b.window(attempt)
	return lo, hi, true
}

// backoff is the part of a Policy that decides the waits, with its defaults.
type backoff struct {
	attempts   int
	base, cap  time.Duration
	multiplier float64
	schedule   []time.Duration
	jitter     Jitter
}

func (b *backoff) exhausted(attempt int) bool {
	return attempt >= b.attempts && b.attempts != UnlimitedAttempts
}

// window returns the range of the wait after an attempt.
func (b *backoff) window(attempt int) (lo, hi time.Duration) {
	if b.schedule != nil {
		d := b.schedule[min(attempt, len(b.schedule))-1]
		return span.Scale(d, b.jitter.Low), span.Scale(d, b.jitter.High)
	}
	growth := math.Pow(b.multiplier, float64(attempt-1))
	if hi = span.Scale(b.base, growth*b.jitter.High); hi < b.cap {
		return span.Scale(b.base, growth*b.jitter.Low), hi
	}
	// Cutting each draw off at the cap would send every caller at once.
	return min(span.Scale(b.cap, b.jitter.Low/b.jitter.High), b.cap), b.cap
}

// longest returns the most that all the waits of one call can add up to.
func (b *backoff) longest() time.Duration {
	if b.attempts == UnlimitedAttempts {
		return NoLimit
	}
	// Past this many, each wait counts as the last, which none of them exceeds.
	const summed = 1000
	waits := b.attempts - 1
	exact := min(waits, max(summed, len(b.schedule)))
	var sum time.Duration
	for attempt := 1; attempt <= exact; attempt++ {
		_, hi := b.window(attempt)
		sum = span.Add(sum, hi)
	}
	if waits > exact {
		_, hi := b.window(waits)
		sum = span.Add(sum, span.Scale(hi, float64(waits-exact)))
	}
	return sum
}
