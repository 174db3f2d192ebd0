package limit

import (
	"math"
	"time"
)

// These come from simulation; docs/limiter.md has the results.
const (
	// A 429 is a strike, and each accepted request takes off a part of one. So
	// a rate is set only where about one in ten is refused. A trial rate soon
	// overshoots a real limit by far, so it asks for more, which strays never reach.
	strikesToCut    = 3
	forgiven        = 0.1
	forgivenOnTrial = 0.4

	// A cut ends at least this far under the rate that was refused, and at most
	// this far: the next cut can go on, but coming back up is slow.
	shallowest = 0.94
	deepest    = 0.25

	// A bucket that overflowed while the rate was low makes the average too low.
	// So a cut keeps this much of what the rate has gained since the last one.
	keptGain = 0.75

	// benefit is how many accepted requests are added to a count, so that one
	// refusal among a few does not halve the rate.
	benefit = 4

	// No rate grows by more than this share in a second, or in a round trip if
	// that is longer: the overshoot is what gets refused.
	growth = 0.6

	// The creep reaches 1 after this many answers, seconds and round trips,
	// whichever is last. They keep the cost of finding the limit again small in
	// refusals, in pauses, and in refusals that are under way.
	creepAnswers = 220
	creepSeconds = 40
	creepRounds  = 12

	// Below this creep the rate is within 3% of where it began. If so many cuts
	// in a row are refused there, the rate is not what the server objects to.
	plateau    = 0.4
	futileCuts = 4

	// A trial rate is at least one a second, since it grows only by answers. A
	// settled one suits a quota of 30 an hour.
	slowestTrial = 1.0
	slowest      = 30.0 / 3600

	// widestGap, in intervals, matches the deepest cut.
	widestGap = 4

	// A rate that has held nothing up for this long is no longer the server's.
	forgetAfter = time.Minute
)

// A pace is the rate that is estimated from 429s.
//
// The first is a trial: it comes from a burst, which shows the size of the
// server's bucket and not how fast that fills, so it grows quickly. Once it is
// refused too, the bucket has been empty twice, and what was accepted in
// between is the limit. The pace settles there, creeps up, slowly at first, and
// is cut back by every 429.
type pace struct {
	due     time.Time // when the next request may go
	needed  time.Time // when the rate last held one up
	strikes float64
	hint    time.Duration // of the last 429
	current sample

	perSecond float64 // zero: there is none
	settled   bool
	creep     float64
	futile    int
	estimate  estimate
	stale     serial // refusals up to this one are the old rate's doing
}

// next returns when a call may go that has failed so many times. One that keeps
// failing gets a wider gap before it, in which even a limit well under the rate
// makes room, so that it does not spend its last attempts on finding that limit.
func (p *pace) next(failures int) time.Time {
	if p.perSecond == 0 || failures < 2 {
		return p.due
	}
	return p.due.Add(interval(p.perSecond) * time.Duration(min(failures, widestGap)-1))
}

// send counts the request that follows those in f.
func (p *pace) send(now time.Time, f flow, failures int) {
	switch {
	case p.perSecond == 0:
	case now.Sub(p.next(failures)) < interval(p.perSecond)/4:
		p.needed = now
	case now.Sub(p.needed) > forgetAfter:
		*p = pace{}
	}
	if p.perSecond == 0 {
		if p.current.since.IsZero() || f.pending == 0 && now.Sub(f.lastSent) > time.Second {
			p.current = sample{since: now, after: f.sent} // time spent idle says nothing of the server
		}
		return
	}
	p.due = later(p.due, now).Add(interval(p.perSecond))
}

// paused notes that the gate is held from one time to another.
func (p *pace) paused(from, until time.Time) {
	p.needed = later(p.needed, until)
	p.current.paused += min(until.Sub(from), time.Second) // a longer one is the limit itself
}

func (p *pace) accepted(n serial, f flow) {
	if !p.count(n, true) {
		return
	}
	if p.perSecond == 0 || p.hint > 0 {
		p.strikes = max(p.strikes-forgiven, 0)
	} else {
		p.strikes = max(p.strikes-forgivenOnTrial, 0)
	}
	if p.perSecond == 0 {
		return
	}
	rate, pending := p.perSecond, float64(f.pending) // answers in a second, and in a round trip
	p.perSecond *= 1 + growth/max(rate, pending, 1)
	if p.settled {
		p.creep += 1 / max(creepAnswers, creepSeconds*rate, creepRounds*pending)
		p.perSecond = min(p.perSecond, p.estimate.rate()*math.Exp(math.Pow(p.creep, 4)))
	}
}

// refused counts a 429. One with a hint costs a pause, too dear to wait for more.
func (p *pace) refused(now time.Time, n serial, f flow, hint time.Duration) {
	if !p.count(n, false) || n <= p.stale {
		return
	}
	p.strikes, p.hint = p.strikes+1, hint
	if p.strikes > strikesToCut-1 || p.settled || hint > 0 && p.perSecond > 0 && p.futile == 0 {
		p.cutBack(now, f)
	}
}

// count reports whether request n went since the last cut. If not, its answer
// corrects that cut's estimate.
func (p *pace) count(n serial, accepted bool) bool {
	if n > p.estimate.last {
		p.current.count(n, accepted)
		return true
	}
	before := p.estimate.rate()
	p.estimate.count(n, accepted)
	p.perSecond *= p.estimate.rate() / before
	return false
}

func (p *pace) cutBack(now time.Time, f flow) {
	outage := p.current.accepted == 0 // which shows nothing of a limit
	stray := float64(p.current.accepted)*forgiven >= 1 && p.hint <= longHint
	switch {
	case !p.settled || p.creep > plateau:
		p.futile = 0
	case outage || stray:
		p.futile++
	case p.perSecond < slowestTrial: // a limit so low that it often looks like an outage
		p.futile = 0
	}

	binds := p.perSecond > 0 && f.lastSent.Sub(p.needed) < time.Second
	p.settled = binds && p.futile < futileCuts && (p.settled || !outage)
	switch {
	case !p.settled:
		p.estimate = p.current.try(now, f.sent)
	case outage:
		p.estimate = p.current.settle(now, f.sent, p.perSecond, shallowest*p.perSecond)
	default:
		floor := max(keptGain*(p.perSecond-p.estimate.rate()), deepest*p.perSecond)
		p.estimate = p.current.settle(now, f.sent, p.perSecond, floor)
	}
	if p.settled && p.hint == 0 { // with no pause, the bucket stays empty for another round trip
		p.stale = f.sent + serial(f.pending) + 1
	}
	p.perSecond, p.strikes, p.creep = p.estimate.rate(), 0, 0
	p.current, p.needed = sample{since: now, after: f.sent}, later(p.needed, now)
}
