package limit

import (
	"testing"
	"time"
)

// drain sends requests, one after another, to a bucket that holds five. It
// returns how many were refused.
func (h *harness) drain(perSecond float64, d time.Duration) (refused int) {
	tokens, filled := 5.0, h.now
	for end := h.now.Add(d); h.now.Before(end); h.pass(time.Millisecond) {
		n := h.next()
		tokens, filled = min(tokens+perSecond*h.now.Sub(filled).Seconds(), 5), h.now
		if tokens < 1 {
			refused++
			h.answer(n, tooMany)
			continue
		}
		tokens--
		h.answer(n, ok)
	}
	return refused
}

func TestPaceSettlesNearTheLimit(t *testing.T) {
	for _, limit := range []float64{0.1, 2, 50} {
		h := newHarness(Rules{})
		refused := h.drain(limit, time.Duration(2000/limit)*time.Second)
		between(t, "requests sent, of 2000 allowed", int(h.sent), 1800, 2100)
		between(t, "refused", refused, 1, 60)
		between(t, "rate, against the limit", h.pace.perSecond/limit, 0.8, 1.4)
	}
}

func TestPaceFollowsTheLimitUpAndDown(t *testing.T) {
	h := newHarness(Rules{})
	for _, limit := range []float64{5, 100, 5} {
		h.drain(limit, 2*time.Minute)
		between(t, "rate, against the limit", h.pace.perSecond/limit, 0.7, 1.4)
	}
}

func TestStraysSetNoPace(t *testing.T) {
	h := newHarness(Rules{})
	for i := range 1000 {
		if i%20 == 0 {
			h.answer(h.next(), tooMany)
		} else {
			h.answer(h.next(), ok)
		}
	}
	equal(t, "time held", h.now.Sub(epoch), 0)
}

func TestPaceEscapesFromStrays(t *testing.T) {
	h := newHarness(Rules{})
	h.drain(10, time.Minute)
	for i := range 1000 {
		if i%25 == 0 {
			h.answer(h.next(), tooMany)
		} else {
			h.answer(h.next(), ok)
		}
	}
	between(t, "rate", h.pace.perSecond, 100, 1e9)
}

func TestSpentQuotaSetsNoPace(t *testing.T) {
	h := newHarness(Rules{})
	h.answerAll(h.burst(20), comeBackIn(time.Second), left(0, time.Second))
	equal(t, "rate", h.pace.perSecond, 0)
}

func TestPaceIsForgottenOnceItNoLongerBinds(t *testing.T) {
	h := newHarness(Rules{})
	h.drain(10, time.Minute)
	for range 30 {
		h.pass(time.Second)
		h.answer(h.next(), ok)
	}
	h.pass(time.Second)
	equal(t, "requests at once, after half a minute", len(h.burst(99)), 1)
	h.pass(forgetAfter / 2)
	equal(t, "after a minute", len(h.burst(99)), 99)
}

func TestPaceRecoversFromAnOutage(t *testing.T) {
	for _, limit := range []float64{2, 50} {
		for _, outage := range []time.Duration{5 * time.Second, 20 * time.Second, time.Minute, 10 * time.Minute} {
			h := newHarness(Rules{})
			h.drain(limit, time.Minute)
			h.drain(0, outage)
			h.drain(limit, time.Minute)
			between(t, "rate, against the limit", h.pace.perSecond/limit, 0.6, 1.4)
		}
	}
}

func TestCallThatKeepsFailingGetsAWiderGap(t *testing.T) {
	p := pace{perSecond: 1, needed: epoch}
	p.send(epoch, flow{}, 0)
	for failures, want := range []float64{1, 1, 2, 3, 4, 4} {
		equal(t, "gap", p.next(failures).Sub(epoch).Seconds(), want)
	}
	wide := p.next(4)
	p.send(wide, flow{}, 4)
	equal(t, "when the rate was last needed", p.needed, wide)
}
