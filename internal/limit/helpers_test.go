package limit

import (
	"testing"
	"time"
)

const ms = time.Millisecond

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ok    = Answer{Verdict: Accepted}
)

func at(d time.Duration) time.Time { return epoch.Add(d) }

// until returns how long after now a controller's answer is.
func until(t, now time.Time) time.Duration { return later(t, now).Sub(now) }

func comeBackIn(d time.Duration) Answer { return Answer{Verdict: Refused, After: d} }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func between[T int | float64 | time.Duration](t *testing.T, what string, got, lo, hi T) {
	t.Helper()
	if got < lo || got > hi {
		t.Fatalf("%s: got %v, want %v to %v", what, got, lo, hi)
	}
}
