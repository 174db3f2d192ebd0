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
	now instant
}

// run sends for some time, and returns how many requests the server refused.
func (p *paced) run(d time.Duration, accepts func() bool) (refused int) {
	for end := p.now.add(d); p.now < end; p.now = max(p.now.add(ms), p.next(history{})) {
		p.send(p.now, 0, p.flow)
		p.sent++
		if r := (request{number: p.sent, sent: p.now}); accepts() {
			p.accepted(p.now)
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
		if tokens, filled = min(tokens+perSecond*p.now.sub(filled).Seconds(), 5), p.now; tokens < 1 {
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

func TestCutAfterSteepGrowthLandsNearTheLimit(t *testing.T) {
	p := &paced{now: epoch, pace: pace{base: 2, doubling: time.Second, cutAt: epoch, sinceCut: sample{from: epoch}}}
	for server := p.bucket(200); p.base == 2; {
		p.run(ms, server)
	}
	between(t, "rate", p.base, 150, 220)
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
	equal(t, "rate, three minutes later", p.perSecond(p.now.add(3*time.Minute)), math.Inf(1))
}

func TestSuspectCallGetsAWiderGap(t *testing.T) {
	p := pace{base: 1, cutAt: epoch, sinceCut: sample{from: epoch}, doubling: time.Hour}
	p.send(epoch, 0, flow{})
	for refusals, want := range []float64{1, 1, 2, 3, 4, 5, 5} {
		equal(t, "gap", until(p.next(history{refusals: refusals}), epoch).Seconds(), want)
	}
}

func TestIdleTimeDoesNotPassForALowLimit(t *testing.T) {
	p := &paced{now: epoch}
	server := p.bucket(20)
	p.run(time.Minute, server)
	p.now = p.cutAt.add(lifetime - 10*time.Second)
	before := p.sent
	refused := p.run(time.Minute, server)
	between(t, "requests accepted in the next minute", int(p.sent-before)-refused, 1000, 1205)
}

func TestOneHintTakesGrowthBackOnlyIfAllWentWell(t *testing.T) {
	for earlier, want := range []float64{headroom * 10, 10} {
		p := pace{base: 10, doubling: 30 * time.Second, cutAt: epoch, sinceCut: sample{from: epoch, refusals: earlier}}
		p.refused(at(30*time.Second), request{number: 50, sent: at(30 * time.Second)}, flow{sent: 50}, time.Second)
		equal(t, "rate", p.base, want)
	}
}

func TestRateOutlastsAWait(t *testing.T) {
	p := pace{base: 2, cutAt: epoch, sinceCut: sample{from: epoch}, doubling: time.Second}
	p.outlast(epoch, at(time.Hour), flow{})
	equal(t, "rate as the wait ends", p.perSecond(at(time.Hour)), 2)
	equal(t, "a doubling later", p.perSecond(at(time.Hour+slowestDoubling)), 4)
}

func TestPausesThatFollowCloselySetARate(t *testing.T) {
	for busy, want := range map[time.Duration]bool{100 * ms: true, 10 * time.Second: false} {
		p := &paced{now: epoch}
		for range strikesToCut {
			p.run(busy, func() bool { return true })
			p.sent++
			p.refused(p.now, request{number: p.sent, sent: p.now}, p.flow, time.Second)
			p.now = p.now.add(time.Second)
		}
		equal(t, "a rate is set", p.found(p.now) > 0, want)
	}
}
