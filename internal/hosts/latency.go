package hosts

import "time"

const (
	remembered = 128 // answers
	enough     = 20  // for a 95th percentile to mean something

	// Hedges may add a tenth to a host's calls, beyond a first few.
	hedgeCost    = 10 // calls
	maxHedgeDebt = 10 * hedgeCost
)

// latency is how long a host's recent answers took.
type latency struct {
	recent  [remembered]time.Duration
	answers uint64
	p95     time.Duration // valid once there are enough answers
}

func (l *latency) known() bool { return l.answers >= enough }

func (l *latency) add(took time.Duration) {
	l.recent[l.answers%remembered] = took
	l.answers++
	// A few answers cannot move it far, so it is not worked out for each.
	if l.answers == enough || l.known() && l.answers%8 == 0 {
		l.p95 = percentile95(l.recent[:min(l.answers, remembered)])
	}
}

// percentile95 returns the longest time, leaving out the slowest twentieth.
func percentile95(times []time.Duration) time.Duration {
	var slowest [remembered/20 + 1]time.Duration // longest first
	last := len(times) / 20
	for _, t := range times {
		for i := last; i >= 0 && t > slowest[i]; i-- {
			if i < last {
				slowest[i+1] = slowest[i]
			}
			slowest[i] = t
		}
	}
	return slowest[last]
}

// hedgeDelay has a margin, or a host whose answers all take the same time
// would be hedged on every hiccup.
func (l *latency) hedgeDelay() time.Duration { return l.p95 + l.p95/10 + time.Millisecond }
