package limit

import (
	"net/http"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A bench drives one gate's rules by hand, on a clock of its own.
type bench struct {
	*gate
	now time.Time
}

func newBench(r Rules) *bench { return &bench{newGate(r), epoch} }

func (b *bench) pass(d time.Duration) { b.now = b.now.Add(d) }

// held returns how long a new call would have to wait.
func (b *bench) held() time.Duration {
	return later(later(b.welcome(b.now, 0), b.earliest()), b.now).Sub(b.now)
}

// next waits for a new call's turn, and sends its request.
func (b *bench) next() serial {
	for b.held() > 0 {
		b.pass(b.held())
	}
	return b.send(b.now, 0)
}

// burst sends as many requests as may go at once, up to most.
func (b *bench) burst(most int) (sent []serial) {
	for len(sent) < most && b.held() == 0 {
		sent = append(sent, b.send(b.now, 0))
	}
	return sent
}

func (b *bench) answer(n serial, a Answer, quotas ...hint.Quota) {
	permit := Permit{gate: b.gate}
	permit.settle(len(quotas) > 0)
	b.hear(b.now, n, a, quotas)
}

func (b *bench) answerAll(sent []serial, a Answer, quotas ...hint.Quota) {
	for _, n := range sent {
		b.answer(n, a, quotas...)
	}
}

var (
	ok      = Answer{Status: http.StatusOK}
	tooMany = Answer{Status: http.StatusTooManyRequests}
)

func comeBackIn(d time.Duration) Answer { return Answer{Status: http.StatusTooManyRequests, After: d} }

func left(n float64, reset time.Duration) hint.Quota {
	return hint.Quota{Remaining: n, Reset: reset, Requests: true}
}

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
