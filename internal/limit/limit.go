// Package limit decides when each request may go, so that a client keeps to its
// own limits and to those that servers state or show.
//
// Each key has a gate: a queue, and the controllers that hold its head. What a
// server said is obeyed, and what was inferred expires or is probed. The
// controllers are given the time, and know nothing of locks or timers. Waiting is
// done by the callers, so an idle Table has no goroutine or timer.
package limit

import (
	"hash/maphash"
	"time"
)

const (
	// MaxPause bounds what one answer can hold up. It covers an hourly quota.
	MaxPause = 65 * time.Minute

	// A longer hint is more likely a fault, or meant for one request, and is
	// checked after this time. So is a quota that is only thought to be spent.
	doubtedPause = time.Minute

	// plenty stands for any larger count, so that it fits an int.
	plenty = 1 << 29
)

// Rules are the user's limits, for each key. They are valid, and the same in
// every call on one Table.
type Rules struct {
	Rate        float64 // zero: none
	Burst       int     // zero means 1
	MaxInFlight int     // zero: none
	Store       Store   // nil: none
}

var seed = maphash.MakeSeed()

func hash(s string) uint64 { return maphash.String(seed, s) }
