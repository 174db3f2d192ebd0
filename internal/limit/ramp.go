package limit

import "time"

const (
	// A longer hint speaks of a window that is used up, and not of a bucket that
	// is empty for the moment.
	longHint = 5 * time.Second

	// A smaller window is better paced: finding its edge costs a refusal each time.
	minWindow = 8

	// The ramp after a pause lasts this many steps. By then time alone lets thousands go.
	rampSteps = 10
)

// A ramp lets requests go gradually where the server may well refuse them, so that
// it refuses one and not one for each worker. One goes first, and each that is
// accepted frees two more. In case answers are slow, the nth may also go 1/n of a
// step after the one before.
//
// It does so after a pause. If a long hint caused that, it does so again once as
// many have gone as the server took before the pause: that may be a window's edge.
//
// Its zero value holds nothing.
type ramp struct {
	begins instant
	step   time.Duration
	window int // the requests before the edge; zero if there is none

	after              serial // the last request before it began
	accepted, rejected int    // of those since
	paused             bool   // and nothing has gone since
	usedUp             bool   // a long hint said so
}

// pause makes the ramp begin anew after a wait. The server will have said that
// it is ready, so the steps are short.
func (r *ramp) pause(until instant, wait time.Duration) {
	r.begins, r.step, r.paused = until, min(wait/4, time.Second), true
}

// next returns when a request may go. At the edge a refusal is expected, so there
// a step is as long as an answer may take.
func (r *ramp) next(now instant, f flow, patience time.Duration) instant {
	gone := int(f.sent - r.after)
	switch past := gone - r.rejected - r.window; {
	case r.paused || f.pending == 0:
	case r.window > 0 && past >= 0 && f.pending > r.accepted-r.window:
		return f.lastSent.add(patience / time.Duration(past+1))
	case gone > 2*r.accepted && now.sub(r.begins) < rampSteps*r.step:
		return f.lastSent.add(r.step / time.Duration(gone+1))
	}
	return 0
}

// send counts the request that follows those in f.
func (r *ramp) send(f flow) {
	if !r.paused {
		return
	}
	took, usedUp := int(f.sent-r.after)-r.rejected, r.usedUp
	*r = ramp{begins: r.begins, step: r.step, after: f.sent}
	if usedUp && took >= minWindow {
		r.window = took
	}
}

// end counts the end of request n.
func (r *ramp) end(n serial, v Verdict) {
	switch {
	case n <= r.after:
	case v == Accepted:
		r.accepted++
	default:
		r.rejected++
	}
}
