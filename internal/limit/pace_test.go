package limit

import (
	"testing"
	"time"
)

// drain sends requests, one after another, to a bucket that holds five. It
// returns how many were refused.
func (b *bench) drain(perSecond float64, d time.Duration) (refused int) {
	tokens, filled := 5.0, b.now
	for end := b.now.Add(d); b.now.Before(end); b.pass(time.Millisecond) {
		n := b.next()
		tokens, filled = min(tokens+perSecond*b.now.Sub(filled).Seconds(), 5), b.now
		if tokens < 1 {
			refused++
			b.answer(n, tooMany)
			continue
		}
		tokens--
		b.answer(n, ok)
	}
	return refused
}

func TestPaceSettlesNearTheLimit(t *testing.T) {
	for _, limit := range []float64{0.1, 2, 50} {
		b := newBench(Rules{})
		refused := b.drain(limit, time.Duration(2000/limit)*time.Second)
		between(t, "requests sent, of 2000 allowed", int(b.sent), 1800, 2100)
		between(t, "refused", refused, 1, 60)
		between(t, "rate, against the limit", b.pace.perSecond/limit, 0.8, 1.4)
	}
}

func TestPaceFollowsTheLimitUpAndDown(t *testing.T) {
	b := newBench(Rules{})
	for _, limit := range []float64{5, 100, 5} {
		b.drain(limit, 2*time.Minute)
		between(t, "rate, against the limit", b.pace.perSecond/limit, 0.7, 1.4)
	}
}

func TestStraysSetNoPace(t *testing.T) {
	b := newBench(Rules{})
	for i := range 1000 {
		if i%20 == 0 {
			b.answer(b.next(), tooMany)
		} else {
			b.answer(b.next(), ok)
		}
	}
	equal(t, "time held", b.now.Sub(epoch), 0)
}

func TestPaceEscapesFromStrays(t *testing.T) {
	b := newBench(Rules{})
	b.drain(10, time.Minute)
	for i := range 1000 {
		if i%25 == 0 {
			b.answer(b.next(), tooMany)
		} else {
			b.answer(b.next(), ok)
		}
	}
	between(t, "rate", b.pace.perSecond, 100, 1e9)
}

func TestSpentQuotaSetsNoPace(t *testing.T) {
	b := newBench(Rules{})
	b.answerAll(b.burst(20), comeBackIn(time.Second), left(0, time.Second))
	equal(t, "rate", b.pace.perSecond, 0)
}

func TestPaceIsForgottenOnceItNoLongerBinds(t *testing.T) {
	b := newBench(Rules{})
	b.drain(10, time.Minute)
	for range 30 {
		b.pass(time.Second)
		b.answer(b.next(), ok)
	}
	b.pass(time.Second)
	equal(t, "requests at once, after half a minute", len(b.burst(99)), 1)
	b.pass(forgetAfter / 2)
	equal(t, "after a minute", len(b.burst(99)), 99)
}

func TestPaceRecoversFromAnOutage(t *testing.T) {
	for _, limit := range []float64{2, 50} {
		for _, outage := range []time.Duration{5 * time.Second, 20 * time.Second, time.Minute, 10 * time.Minute} {
			b := newBench(Rules{})
			b.drain(limit, time.Minute)
			b.drain(0, outage)
			b.drain(limit, time.Minute)
			between(t, "rate, against the limit", b.pace.perSecond/limit, 0.6, 1.4)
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
