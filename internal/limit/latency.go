package limit

import (
	"cmp"
	"time"
)

// A latency is a server's usual answer time, smoothed as TCP does (RFC 6298).
type latency struct{ mean, deviation time.Duration }

func (l *latency) add(took time.Duration) {
	l.mean = cmp.Or(l.mean, took)
	l.deviation += ((took - l.mean).Abs() - l.deviation) / 4
	l.mean += (took - l.mean) / 8
}

// needed returns how much of a call's time must be left for a permit to be of use.
// A queue's oldest call always has just that much, so the mean would fail half.
func (l *latency) needed(within time.Duration) time.Duration {
	return max(l.mean, min(l.mean+4*l.deviation, within/2))
}

// patience returns how long an answer is awaited before it may be a long poll's.
func (l *latency) patience() time.Duration { return max(2*l.mean, time.Second) }

// probeGap returns the least time between probes. A quick server refuses two calls in
// a row whenever it is at its limit, and a second's silence would waste much of that.
func (l *latency) probeGap() time.Duration {
	return min(cmp.Or(10*l.mean, time.Second), time.Second)
}
