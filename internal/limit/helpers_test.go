package limit

import (
	"net/http"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A harness drives one gate's rules directly, on a time of its own.
type harness struct {
	*gate
	now time.Time
}

func newHarness(r Rules) *harness { return &harness{newGate(r), epoch} }

func (h *harness) pass(d time.Duration) { h.now = h.now.Add(d) }

// held returns how long a new call would have to wait.
func (h *harness) held() time.Duration {
	return later(later(h.welcome(h.now, 0), h.earliest()), h.now).Sub(h.now)
}

// next waits until a new call may go, and sends its request.
func (h *harness) next() serial {
	for h.held() > 0 {
		h.pass(h.held())
	}
	return h.send(h.now, 0)
}

// burst sends as many requests as may go at once, up to most.
func (h *harness) burst(most int) (sent []serial) {
	for len(sent) < most && h.held() == 0 {
		sent = append(sent, h.send(h.now, 0))
	}
	return sent
}

func (h *harness) answer(n serial, a Answer, quotas ...hint.Quota) {
	permit := Permit{gate: h.gate}
	permit.settle(len(quotas) > 0)
	h.record(h.now, n, a, quotas)
}

func (h *harness) answerAll(sent []serial, a Answer, quotas ...hint.Quota) {
	for _, n := range sent {
		h.answer(n, a, quotas...)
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
