package limit

import (
	"math"
	"time"
)

const (
	// A refusal is a strike, and each accepted request takes off a part of one.
	// So a rate is set only where more than one in nine is refused.
	forgiven     = 0.125
	strikesToCut = 3

	// Strays soon add up above this rate, or with none. So there it takes more
	// strikes, unless each costs a pause.
	highRate     = 100
	strikesToSet = 7

	// A shorter sample is one burst, which would pass for a high rate. Strikes
	// that are spread over a longer one come from an outage.
	shortestSample = 600 * time.Millisecond
	longestSample  = time.Minute

	// A rate is set this far under what the server took.
	headroom = 0.95

	// A rate doubles in twice the time of its sample, or in usualDoubling if that
	// is less. A low one may take until it has let so many requests go, or finding
	// the limit again would cost too many of them.
	fastestDoubling  = time.Second
	usualDoubling    = 30 * time.Second
	slowestDoubling  = time.Minute
	doublingRequests = 200

	// A rate is dropped this long after its last cut.
	lifetime = 3 * time.Minute

	// After so many turns went unused, the sample begins anew, or that idle time
	// would pass for a low limit.
	idleTurns = 100

	// widestGap bounds the turns that a suspect call lets pass.
	widestGap = 4
)

// A pace is a rate that is learned from refusals. It grows with its age, gently
// at first, and is soon dropped unless new refusals bear it out.
type pace struct {
	base     float64 // in requests a second, at the last cut
	cutAt    instant
	doubling time.Duration
	due      instant // when the next request may go

	strikes   float64
	burstEnds instant // as long after the last pause as that took
	streak    sample  // since the first of them
	sinceCut  sample  // or since idle time; the streak, while there is no rate
}

// A sample is the requests that have gone since some time.
type sample struct {
	from     instant
	after    serial
	refusals int
}

// perSecond spreads those until r that were not refused over some time.
func (s sample) perSecond(r request, length time.Duration) float64 {
	return float64(int(r.number-s.after)-s.refusals) / length.Seconds()
}

// found returns the rate of the last cut, or zero once that has been dropped.
func (p *pace) found(now instant) float64 {
	if now.sub(p.cutAt) >= lifetime {
		return 0
	}
	return p.base
}

// perSecond returns the rate, which is infinite if there is none.
func (p *pace) perSecond(now instant) float64 {
	if p.found(now) == 0 {
		return math.Inf(1)
	}
	age := max(now.sub(p.cutAt), 0).Seconds() / p.doubling.Seconds()
	return p.base * math.Exp2(age*age*age)
}

// next returns when a call may go. A suspect one gets a wider gap before it, in
// which even a limit well under the rate makes room.
func (p *pace) next(h history) instant {
	if !h.suspect() || p.base == 0 {
		return p.due
	}
	turns := float64(min(h.refusals-1, widestGap))
	return p.due.add(min(interval(p.base/turns), doubtedPause))
}

// send counts the request that follows those in f.
func (p *pace) send(now, pausedUntil instant, f flow) {
	if p.found(now) == 0 {
		return
	}
	turns := p.base * now.sub(max(p.sinceCut.from, pausedUntil)).Seconds()
	if f.pending == 0 && turns-float64(f.sent-p.sinceCut.after) > idleTurns {
		p.sinceCut = sample{from: now, after: f.sent}
	}
	p.due = max(p.due, now).add(min(interval(p.perSecond(now)), doubtedPause))
}

// accepted forgives a part of a strike. With no rate, a burst between two pauses
// does not: however large it is, most of the time goes to the pauses.
func (p *pace) accepted(now instant) {
	if now >= p.burstEnds || p.found(now) > 0 {
		p.strikes = max(p.strikes-forgiven, 0)
	}
}

// refused counts a refusal, whose hint may be zero, and cuts the rate if it is time.
func (p *pace) refused(now instant, r request, f flow, hint time.Duration) {
	if r.number <= p.sinceCut.after {
		return
	}
	rate, enough := p.perSecond(r.sent), float64(strikesToCut)
	if hint == 0 && rate > highRate {
		enough = strikesToSet
	}
	p.strike(r, enough)
	p.burstEnds = now.add(hint).add(hint)
	switch took := p.took(now, r, hint); {
	case took <= 0: // an outage sets no rate
	case p.strikes == enough:
		p.strikes = 0
		p.cut(now, r, f, min(took, rate))
	case hint > 0 && p.sinceCut.refusals == 1 && p.base > 0 && rate > 1.1*p.base:
		// All went well until the rate outgrew its sample, and a pause costs too much to
		// wait for more strikes. But one refusal may be a stray, so it only takes growth back.
		p.cut(now, r, f, min(max(took, p.base), rate))
	}
}

func (p *pace) strike(r request, most float64) {
	if p.base > 0 && p.found(r.sent) == 0 {
		*p = pace{}
	}
	if p.strikes == 0 || r.sent.sub(p.streak.from) > longestSample {
		p.strikes, p.streak = 0, sample{from: r.sent, after: r.number - 1}
		if p.base == 0 {
			p.sinceCut = p.streak
		}
	}
	p.strikes = min(p.strikes+1, most)
	p.streak.refusals++
	p.sinceCut.refusals++
}

// took returns the rate at which the server has taken requests, until r.
func (p *pace) took(now instant, r request, pause time.Duration) float64 {
	// A small bucket overflows in a pause, so a little of that is left out.
	length := r.sent.sub(p.sinceCut.from)
	mean := p.sinceCut.perSecond(r, max(length-min(pause, length/8), shortestSample))
	if p.base == 0 || now <= p.streak.from {
		return mean
	}
	// After steep growth that is far too low. The streak is recent, but answers come out
	// of order, so it is timed until this one: it counts only if it is longer than they take.
	return max(mean, p.streak.perSecond(r, now.sub(p.streak.from)))
}

// cut sets the rate a little under one that the server took until r.
func (p *pace) cut(now instant, r request, f flow, took float64) {
	p.base = headroom * took
	slowest := min(max(interval(p.base/doublingRequests), usualDoubling), slowestDoubling)
	p.doubling = min(max(2*r.sent.sub(p.sinceCut.from), fastestDoubling), slowest)
	p.cutAt, p.sinceCut = now, sample{from: now, after: f.sent}
}

// outlast keeps a rate through a wait, in which nothing can bear it out. The server
// saves up meanwhile, and will take too high a rate for a while, so it grows slowly.
func (p *pace) outlast(now, until instant, f flow) {
	if p.found(now) > 0 {
		p.doubling = max(p.doubling, min(until.sub(now), slowestDoubling))
		p.cutAt, p.sinceCut = until, sample{from: until, after: f.sent}
	}
}
