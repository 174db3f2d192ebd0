package limit

import (
	"math"
	"time"
)

const (
	strikesToCut = 3.0
	forgiven     = 0.1
	margin       = 0.93
	creepAnswers = 150.0
	creepSeconds = 30.0
	creepRounds  = 8.0
	minStretch   = time.Second
	minSample    = 20
	unusedFor    = time.Minute
	slowest      = 1.0 / 120
)

// A tally counts the requests of a stretch of time.
type tally struct {
	since             time.Time
	after             serial // the last request before it
	accepted, refused int
}

func (t *tally) count(n serial, accepted bool) {
	switch {
	case n <= t.after:
	case accepted:
		t.accepted++
	default:
		t.refused++
	}
}

// A pace is the rate that is learned from 429s.
type pace struct {
	next time.Time
	used time.Time

	strikes      float64
	older, newer tally

	perSecond float64 // zero: none
	settled   bool
	creep     float64
	ceiling   float64
	floor     float64
	measured  tally
	seconds   float64
	cut       serial
}

func (p *pace) send(now time.Time, sent serial, pending int, lastSent time.Time) {
	if p.perSecond > 0 && now.Sub(p.used) > unusedFor {
		*p = pace{}
	}
	if p.perSecond == 0 {
		if p.older.since.IsZero() || pending == 0 && now.Sub(lastSent) > minStretch {
			p.restart(now, sent)
		}
		return
	}
	every := interval(p.perSecond)
	bound := now.Sub(p.next) < every
	p.next = later(p.next, now).Add(every)
	if bound {
		p.used = later(p.used, p.next)
	}
}

func (p *pace) restart(now time.Time, sent serial) {
	p.older = tally{since: now, after: sent}
	p.newer = p.older
}

func (p *pace) paused(until time.Time) { p.used = later(p.used, until) }

func (p *pace) count(n serial, accepted bool) (news bool) {
	if n <= p.cut {
		p.measured.count(n, accepted)
		p.set()
		return false
	}
	p.older.count(n, accepted)
	p.newer.count(n, accepted)
	return true
}

func (p *pace) accepted(now time.Time, n, sent serial, pending int) {
	if !p.count(n, true) {
		return
	}
	p.strikes = max(p.strikes-forgiven, 0)
	if p.newer.accepted >= minSample && now.Sub(p.newer.since) >= minStretch {
		p.older, p.newer = p.newer, tally{since: now, after: sent}
	}
	if p.perSecond == 0 {
		return
	}
	if p.settled {
		p.creep += 1 / max(creepAnswers, creepSeconds*p.perSecond, creepRounds*float64(pending))
		p.perSecond = margin * p.ceiling * math.Exp(p.creep*p.creep*p.creep)
	} else {
		p.perSecond *= 1 + 1/max(p.perSecond, float64(pending), 1)
	}
}

func (p *pace) refused(now time.Time, n, sent serial, hinted bool) {
	if !p.count(n, false) {
		return
	}
	p.strikes++
	if p.strikes <= strikesToCut-1 && (!p.settled || p.perSecond <= p.ceiling) {
		return
	}
	p.settled = p.perSecond > 0 && int(sent-p.older.after) > p.older.refused
	p.floor = 1
	if p.settled {
		p.floor = max(min(p.ceiling, p.perSecond)/2, slowest)
	}
	p.measured, p.seconds = p.older, max(now.Sub(p.older.since), minStretch).Seconds()
	p.cut, p.strikes, p.creep = sent, 0, 0
	p.set()
	p.used = later(p.used, now)
	p.restart(now, sent)
}

func (p *pace) set() {
	took := p.measured.accepted
	if p.settled {
		took = int(p.cut-p.measured.after) - p.measured.refused
	}
	p.ceiling = max(float64(took)/p.seconds, p.floor)
	p.perSecond = margin * p.ceiling
}
