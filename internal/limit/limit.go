// Package limit decides when each request may go, so that a client keeps to its
// own limits and to those that servers state or show.
//
// Each key has a gate: a queue, and the rules that hold its head. The rules are
// given the time, and know nothing of locks or timers. Waiting is done by the
// callers, so an idle Table has no goroutine or timer.
package limit

import "time"

// MaxPause bounds what one answer can hold up. It covers an hourly quota, and
// keeps a faulty hint from stopping a service for good.
const MaxPause = 65 * time.Minute

// Rules are the user's limits, for each key. They are valid, and the same in
// every call on one Table.
type Rules struct {
	Rate        float64 // zero: none
	Burst       int     // zero means 1
	MaxInFlight int     // zero: none
	Store       Store   // nil: none
}

// A Log is told once of each spell of Store failure, on a caller's goroutine.
type Log interface{ StoreFailed(error) }

// A Claim is an attempt that wants to be sent.
type Claim struct {
	Key    string          // may be a secret, so only hashes of it are kept
	Since  time.Time       // when its call began: the oldest goes first
	Within time.Duration   // how long it may wait; span.Forever if there is no limit
	Cancel <-chan struct{} // may be nil
	Log    Log             // may be nil

	Failures int // its call's attempts so far
}

// Late is the error of a Claim that cannot be admitted in time.
type Late struct {
	After time.Duration // the least time before another is worth making, if known
}

func (*Late) Error() string { return "the Limiter could not admit the request in time" }
