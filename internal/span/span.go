// Package span is arithmetic on durations that saturates, so that "no limit"
// can be an ordinary large value.
package span

import (
	"math"
	"math/rand/v2"
	"time"
)

// Forever is the longest duration.
const Forever time.Duration = math.MaxInt64

// Add returns a+b, or Forever if that is less.
func Add(a, b time.Duration) time.Duration {
	if b > 0 && a > Forever-b {
		return Forever
	}
	return a + b
}

// Scale returns d×f, or Forever if that is less.
func Scale(d time.Duration, f float64) time.Duration {
	if product := math.Round(float64(d) * f); product < float64(Forever) {
		return time.Duration(product)
	}
	return Forever
}

// Draw returns a uniform draw from [lo, hi].
func Draw(lo, hi time.Duration) time.Duration {
	return lo + time.Duration(rand.Uint64N(uint64(hi-lo)+1))
}
