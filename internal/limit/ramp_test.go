package limit

import (
	"testing"
	"time"
)

func TestRampDoublesWithEachRoundOfAnswers(t *testing.T) {
	f := flow{sent: 5}
	r := newRamp(epoch, time.Second, f)
	burst := func(now time.Time) int {
		for f.pending = 0; f.pending < 99 && !r.next(f).After(now); f.pending++ {
			r.send(now)
			f.sent, f.lastSent = f.sent+1, now
		}
		return f.pending
	}
	r.accepted(5) // it went before the ramp, so it shows nothing
	for _, want := range []int{1, 2, 4, 8} {
		equal(t, "round", burst(epoch), want)
		for range want {
			r.accepted(f.sent)
		}
	}
	equal(t, "once it is over", burst(at(rampSteps*time.Second)), 99)
}
