package limit

import "time"

const (
	// A longer hint speaks of a window that is used up, and not of a bucket that
	// is empty for the moment.
	longHint = 5 * time.Second

	// A smaller window is better paced: finding its edge costs a refusal each time.
	minWindow = 8

	// headStart keeps the request that tries the edge from overtaking the others.
	headStart = time.Second
)

// A window guesses the quota of a server that speaks of it only in Retry-After:
// as many as were accepted between the last two pauses. Those may go at full
// speed, and then a ramp finds the edge with one refusal, not one for each worker.
type window struct {
	opened  time.Time
	after   serial // the last request before it
	refused int
	usedUp  bool   // a long hint said so
	closed  bool   // by a pause, and nothing has gone since
	edge    serial // the last request that it is expected to take; zero if unknown
}

// refuse counts a refusal. If its hint is short beside the time since the last
// pause, that time may hold several windows, and the count tells nothing.
func (w *window) refuse(now time.Time, n serial, hint time.Duration) {
	if n > w.after {
		w.refused++
		w.usedUp = w.usedUp || hint > max(longHint, now.Sub(w.opened)/8)
	}
}

func (w *window) atEdge(f flow) bool { return w.edge > 0 && f.sent == w.edge && !w.closed }

func (w *window) next(f flow) time.Time {
	if w.atEdge(f) && f.pending > 0 {
		return f.lastSent.Add(headStart)
	}
	return time.Time{}
}

// send counts the request that follows those in f, and reports whether it opens
// a window whose size is known.
func (w *window) send(now time.Time, f flow) (opensKnown bool) {
	if !w.closed && f.sent > 0 {
		return false
	}
	size, usedUp := f.sent-w.after-serial(w.refused), w.usedUp
	*w = window{opened: now, after: f.sent}
	if usedUp && size >= minWindow {
		w.edge = f.sent + size
	}
	return w.edge > 0
}
