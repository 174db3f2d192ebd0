package hosts

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const (
	// downAfter failures in a row take a host down. One that fails a third of
	// its requests at random has such a run less than once in 6,000.
	downAfter = 8

	// Probes start quick, so that a short blip stays short, and slow to a pace
	// that a sick host does not feel.
	firstProbeGap = 100 * time.Millisecond
	lastProbeGap  = 2 * time.Second

	// A call that is too hurried to probe may do so if nobody else has for this
	// long: the host may have come back faster than it was.
	hurriedProbeGap = 5 * time.Second
)

// A Caller is what decides whether a host is down for one call.
type Caller struct {
	Path    string
	Timeout time.Duration // how long it can wait for an answer
}

// A breaker is the run of failures since a host's last answer.
type breaker struct {
	answered time.Time

	// The longest waits among the failures, shortest first. A refusal counts as
	// for ever, and a timeout shows only that the host takes longer than that.
	waits    [downAfter]time.Duration
	failures int
	paths    [2]pathCount // the first two that failed
	lastTook time.Duration

	probeGap  time.Duration
	nextProbe time.Time
}

type pathCount struct {
	path     uint64
	failures int
}

func (b *breaker) answer(now time.Time) { *b = breaker{answered: now} }

// fail counts a call's failure, after it waited so long in vain.
func (b *breaker) fail(path string, waited time.Duration, now time.Time) {
	b.waits[0] = max(b.waits[0], waited)
	slices.Sort(b.waits[:])
	hash := maphash.String(seed, path)
	for i := range b.paths {
		if p := &b.paths[i]; p.failures == 0 || p.path == hash {
			*p = pathCount{hash, p.failures + 1}
			break
		}
	}
	if b.failures++; b.failures == downAfter {
		b.probeGap, b.nextProbe = firstProbeGap, now.Add(firstProbeGap)
	}
}

func (b *breaker) down(c Caller) bool {
	if b.failures < downAfter || c.Timeout/2 > b.waits[0] {
		return false
	}
	worst := b.paths[0]
	if b.paths[1].failures > worst.failures {
		worst = b.paths[1]
	}
	// One stray failure beside a dead path does not condemn the rest.
	return b.failures-worst.failures > 1 || maphash.String(seed, c.Path) == worst.path
}

// probe lets one call through, once the next probe is overdue by late.
func (b *breaker) probe(late time.Duration, now time.Time) bool {
	if now.Sub(b.nextProbe) < late {
		return false
	}
	b.nextProbe = now.Add(lastProbeGap) // in case it hangs
	return true
}

// probed sets the time of the next probe, after one that got no answer.
func (b *breaker) probed(now time.Time) {
	b.probeGap = min(2*b.probeGap, lastProbeGap)
	if next := now.Add(span.Draw(b.probeGap/2, b.probeGap)); next.Before(b.nextProbe) {
		b.nextProbe = next
	}
}
