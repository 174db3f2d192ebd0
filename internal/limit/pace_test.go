package limit

import (
	"math"
	"testing"
	"time"
)

// A paced drives a pace alone, with one request after another.
type paced struct {
	pace
	flow
	now time.Time
}

// run sends for some time, and returns how many requests the server refused.
func (p *paced) run(d time.Duration, accepts func() bool) (refused int) {
	for end := p.now.Add(d); p.now.Before(end); p.now = later(p.now.Add(ms), p.next(history{})) {
		p.send(p.now)
		p.sent++
		if r := (request{number: p.sent, sent: p.now}); accepts() {
			p.accepted(r)
		} else {
			refused++
			p.refused(p.now, r, p.flow, 0)
		}
	}
	return refused
}

func (p *paced) bucket(perSecond float64) func() bool {
	tokens, filled := 5.0, p.now
	return func() bool {
		if tokens, filled = min(tokens+perSecond*p.now.Sub(filled).Seconds(), 5), p.now; tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

func TestPaceFollowsALimitUpAndDown(t *testing.T) {
	p := &paced{now: epoch}
	for _, limit := range []float64{5, 100, 5} {
		server := p.bucket(limit)
		p.run(3*time.Minute, server)
		before := p.sent
		refused := p.run(10*time.Minute, server)
		between(t, "requests accepted, against the limit", float64(int(p.sent-before)-refused)/600/limit, 0.9, 1.01)
		between(t, "share refused", float64(refused)/float64(p.sent-before), 0.001, 0.1)
	}
}

func TestNeitherStraysNorAnOutageSetARate(t *testing.T) {
	for _, every := range []serial{1, 20} {
		p := &paced{now: epoch}
		p.run(10*time.Second, func() bool { return p.sent%every != 0 })
		equal(t, "requests", p.sent, 10_000)
	}
}

func TestRateIsSoonDroppedHoweverLowItWas(t *testing.T) {
	p := &paced{now: epoch}
	p.run(10*time.Minute, func() bool { return p.sent%2 == 0 })
	between(t, "rate", p.base, 0, 5)
	equal(t, "rate, three minutes later", p.perSecond(p.now.Add(3*time.Minute)), math.Inf(1))
}

func TestSuspectCallGetsAWiderGap(t *testing.T) {
	p := pace{base: 1, cutAt: epoch, doubling: time.Hour, expires: at(time.Hour), step: time.Second}
	p.send(epoch)
	for refusals, want := range []float64{1, 1, 2, 3, 4, 5, 5} {
		equal(t, "gap", until(p.next(history{refusals: refusals}), epoch).Seconds(), want)
	}
}
