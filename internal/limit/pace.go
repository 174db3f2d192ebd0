package limit

import (
	"math"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const (
	// A refusal is a strike, and each accepted request takes off a part of one.
	// So a rate is set only where more than one in eight is refused.
	strikesToCut = 4
	forgiven     = 0.15
	forPause     = 0.5 // more, for a refusal that costs a pause

	// Strikes that are spread over a longer time come from an outage.
	longestSample = time.Minute

	// A rate is set this far under what the server took.
	headroom = 0.92

	// A rate has doubled after three times its evidence, within these bounds. A low
	// one may take until it has let so many requests go, or finding the limit again
	// would cost too many of them.
	fastestDoubling  = time.Second
	slowestDoubling  = 30 * time.Second
	doublingRequests = 200

	// widestGap bounds the gaps that a suspect call waits beyond its turn.
	widestGap = 4

	// Doubling takes at least so many round trips, since refusals come that late.
	doublingTrips = 8

	// After its lifetime, or twice that many round trips, a rate doubles at every
	// step. So many steps later it is dropped.
	lifetime     = 2 * time.Minute
	shortestStep = 2 * time.Second
	longestStep  = 8 * time.Second
	lastSteps    = 10
)

// A pace is a rate that is learned from refusals. It grows with its age, gently
// at first, and is soon dropped unless new refusals bear it out.
type pace struct {
	strikes float64
	strays  bool   // a lone refusal came at a rate that the server was seen to take
	sample  sample // since there were no strikes

	base     float64 // in requests a second, at the last cut
	cutAt    time.Time
	stale    serial // requests up to this one went before it
	doubling time.Duration

	expires time.Time
	step    time.Duration
	due     time.Time     // when the next request may go
	gap     time.Duration // from the last until then
}

func (p *pace) dropped() time.Time { return p.expires.Add(lastSteps * p.step) }

// perSecond returns the rate, which is infinite if there is none.
func (p *pace) perSecond(now time.Time) float64 {
	if !now.Before(p.dropped()) {
		return math.Inf(1)
	}
	age := now.Sub(p.cutAt).Seconds() / p.doubling.Seconds()
	overdue := max(now.Sub(p.expires), 0).Seconds() / p.step.Seconds()
	return p.base * math.Exp2(age*age*age+overdue)
}

// found returns the rate of the last cut, or zero once that has been dropped.
func (p *pace) found(now time.Time) float64 {
	if !now.Before(p.dropped()) {
		return 0
	}
	return p.base
}

// next returns when a call may go. A suspect one gets a wider gap before it, in
// which even a limit well under the rate makes room.
func (p *pace) next(h history) time.Time {
	at := p.due
	if h.suspect() {
		at = at.Add(span.Scale(p.gap, float64(min(h.refusals-1, widestGap))))
	}
	return sooner(at, p.dropped())
}

func (p *pace) send(now time.Time) {
	if now.Before(p.dropped()) {
		p.gap = interval(p.perSecond(now))
		p.due = later(p.due, now).Add(p.gap)
	}
}

// unexplained reports whether refusals keep coming that no rate accounts for.
func (p *pace) unexplained(now time.Time) bool { return p.strikes > 2 && !now.Before(p.dropped()) }

// outlast keeps a rate from expiring during a wait, in which nothing can bear it out.
func (p *pace) outlast(now, until time.Time) {
	if now.Before(p.dropped()) {
		p.expires = later(p.expires, until.Add(lifetime/2))
	}
}

func (p *pace) accepted(r request) {
	if r.number > p.stale {
		p.strikes = max(p.strikes-forgiven, 0)
	}
}

// refused counts a refusal, whose hint may be zero.
func (p *pace) refused(now time.Time, r request, f flow, hint time.Duration) {
	if r.number <= p.stale {
		return
	}
	outgrown := headroom*p.perSecond(r.sent) > p.base
	p.strays = p.strays || p.strikes == 0 && !outgrown
	if p.strikes == 0 || r.sent.Sub(p.sample.from) > longestSample {
		p.strikes, p.sample = 0, sample{}
	}
	p.sample.add(r)
	if p.strikes++; hint > 0 && r.refusals == 0 {
		p.strikes += forPause
	}
	p.strikes = min(p.strikes, strikesToCut)

	switch trip := now.Sub(r.sent); {
	case p.strikes == strikesToCut && p.sample.over(shortestSample) > 0: // an outage, which takes nothing, sets no rate
		if r.sent.Before(p.dropped()) {
			p.cut(now, r, f, max(p.sample.over(shortestSample), p.sinceCut(r, hint)), r.sent.Sub(p.cutAt))
		} else {
			// A burst says little of a rate. Err low, since a first rate grows quickly.
			p.cut(now, r, f, p.sample.over(firstSample), p.sample.to.Sub(p.sample.from))
		}
		p.strikes, p.strays = 0, false
		p.expires, p.step = now.Add(max(lifetime, 2*doublingTrips*trip)), max(shortestStep, 2*trip, min(p.doubling/8, longestStep))
	case hint > 0 && r.sent.Before(p.expires) && outgrown && !p.strays:
		// The rate has outgrown its evidence, and a pause costs too much to wait for
		// more strikes. But one refusal may be a stray, so it neither cuts deep nor
		// makes the rate last longer.
		p.cut(now, r, f, max(p.sinceCut(r, hint), p.base), r.sent.Sub(p.cutAt))
	}
}

// sinceCut returns the rate that got through from the last cut until r. A small
// bucket overflows in a pause, so a little of that time is left out.
func (p *pace) sinceCut(r request, pause time.Duration) float64 {
	length := max(r.sent.Sub(p.cutAt), shortestSample)
	return float64(int(r.number-p.stale)-p.sample.refused) / (length - min(pause, length/8)).Seconds()
}

// cut sets the rate a little under what the server took, over some time until r.
func (p *pace) cut(now time.Time, r request, f flow, took float64, evidence time.Duration) {
	p.base = headroom * min(took, p.perSecond(r.sent))
	p.cutAt, p.stale = now, f.sent
	slowest := max(slowestDoubling, interval(p.base/doublingRequests))
	p.doubling = max(min(3*evidence, slowest), fastestDoubling, doublingTrips*now.Sub(r.sent))
}
