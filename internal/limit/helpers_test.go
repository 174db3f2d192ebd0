package limit

import (
	"testing"
	"time"
)

const (
	ms    = time.Millisecond
	epoch = atStart
)

var ok = Answer{Verdict: Accepted}

func at(d time.Duration) instant { return epoch.add(d) }

// until returns how long after now a controller's answer is.
func until(t, now instant) time.Duration { return max(t, now).sub(now) }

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
