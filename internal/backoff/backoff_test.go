package backoff

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const sec = time.Second

var doubling = Backoff{Attempts: 5, Base: sec, Cap: 30 * sec, Multiplier: 2, Low: 1, High: 2}

func TestWindow(t *testing.T) {
	listed := Backoff{Schedule: []time.Duration{10 * sec, 20 * sec}, Low: 0.5, High: 1.5}
	for _, c := range []struct {
		b      Backoff
		round  int
		lo, hi time.Duration
	}{
		{doubling, 1, sec, 2 * sec},
		{doubling, 4, 8 * sec, 16 * sec},
		{doubling, 5, 15 * sec, 30 * sec}, // still spread at the cap
		{doubling, 5000, 15 * sec, 30 * sec},
		{listed, 1, 5 * sec, 15 * sec},
		{listed, 9, 10 * sec, 30 * sec},
	} {
		if lo, hi := c.b.Window(c.round); lo != c.lo || hi != c.hi {
			t.Errorf("round %d of %+v: got %v to %v, want %v to %v", c.round, c.b, lo, hi, c.lo, c.hi)
		}
	}
}

func TestLongest(t *testing.T) {
	for attempts, want := range map[int]time.Duration{1: 0, 5: 30 * sec, 2005: (1 + 2000) * 30 * sec, Unlimited: span.Forever} {
		b := doubling
		if b.Attempts = attempts; b.Longest() != want {
			t.Errorf("%d attempts: got %v, want %v", attempts, b.Longest(), want)
		}
	}
}

func TestTinyDelaysDoNotSpin(t *testing.T) {
	b := Backoff{Schedule: []time.Duration{0}, Low: 1, High: 1}
	for attempts, want := range map[int]time.Duration{quickRetries: 0, quickRetries + 1: MinWait} {
		if got, _ := b.Next(1, attempts, 0).Draw(time.Hour, 0); got != want {
			t.Errorf("after %d attempts: got %v, want %v", attempts, got, want)
		}
	}
}

func TestDrawKeepsToTheHintTheWindowAndTheTimeLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	duration := func() time.Duration { return time.Duration(random.IntN(400)) * sec / 10 }
	for range 10_000 {
		round, hint, left := 1+random.IntN(6), duration(), duration()
		lo, hi := doubling.Window(round)
		least := max(lo, hint)
		wait, ok := doubling.Next(round, round, hint).Draw(left, duration())
		if ok != (least < left) || ok && (wait < least || wait > least+hi-lo || wait >= left) {
			t.Fatalf("round %d, a hint of %v and %v left: got %v, %v", round, hint, left, wait, ok)
		}
	}
}
