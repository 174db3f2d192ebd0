package limit

import (
	"testing"
	"time"
)

// A ramped drives a ramp alone.
type ramped struct {
	ramp
	flow
}

// round sends as many as may go at once, up to 99, and ends them all alike.
func (r *ramped) round(now instant, v Verdict) int {
	for r.pending = 0; r.pending < 99 && r.next(now, r.flow, time.Second) <= now; r.pending++ {
		r.send(r.flow)
		r.sent, r.lastSent = r.sent+1, now
	}
	for n := range serial(r.pending) {
		r.end(r.sent-n, v)
	}
	return r.pending
}

func TestRampDoublesWithEachRoundOfAnswers(t *testing.T) {
	var r ramped
	equal(t, "before any pause", r.round(epoch, Accepted), 99)
	r.pause(epoch, time.Minute)
	for _, want := range []int{1, 2, 4, 8} {
		equal(t, "round", r.round(epoch, Accepted), want)
		r.end(99, Accepted) // it went before the pause, so it shows nothing
	}
	equal(t, "once it is over", r.round(at(rampSteps*time.Second), Accepted), 99)
}

func TestOneRequestTriesTheEdgeOfAWindowAsLargeAsTheLast(t *testing.T) {
	for usedUp, rounds := range map[bool][]int{true: {99, 1, 2, 4}, false: {99, 99}} {
		var r ramped
		r.round(epoch, Accepted)
		r.round(epoch, Refused)
		r.usedUp = usedUp
		r.pause(epoch, time.Minute)
		r.send(r.flow)
		for _, want := range rounds {
			equal(t, "round", r.round(at(time.Minute), Accepted), want)
		}
	}
}
