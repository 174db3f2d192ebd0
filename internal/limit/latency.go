package limit

import "time"

// A latency is a server's usual answer time, smoothed as TCP does (RFC 6298).
type latency struct{ mean, deviation time.Duration }

func (l *latency) add(took time.Duration) {
	if l.mean == 0 {
		l.mean = took
	}
	l.deviation += ((took - l.mean).Abs() - l.deviation) / 4
	l.mean += (took - l.mean) / 8
}

// needed returns how much of a call's time must be left for a permit to be of use.
// A queue's oldest call always has just that much, so the mean would fail half.
func (l *latency) needed(within time.Duration) time.Duration {
	return max(l.mean, min(l.mean+4*l.deviation, within/2))
}
