package limit

import "time"

const (
	// rampTime ends a ramp. By then its clock alone has let thousands go.
	rampTime = 10 * time.Second

	// A hint this long speaks of a window that is used up, and not of a bucket
	// that is empty for the moment.
	longHint = 2 * time.Second

	// A smaller window is better paced: finding its end costs a refusal each time.
	minWindow = 25
)

// A ramp lets requests go gradually where the server may well refuse them: after
// a pause, and again once as many have gone as the last window took.
//
// One goes first. Each that is accepted frees two more, and in case answers are
// slow, the nth may go 1/n seconds after the one before.
type ramp struct {
	climbing bool
	foot     serial    // the last request before the climb
	began    time.Time // when the first went
	gone     int
	freed    int

	resting  bool   // nothing has gone since the pause
	opened   serial // the last request before this window
	refusals int    // in this window
	usedUp   bool   // a refusal said that this window is
	edge     serial // the last request that it is expected to take; zero if unknown
}

func (r *ramp) climb(sent serial) { r.climbing, r.foot, r.gone, r.freed = true, sent, 0, 0 }

func (r *ramp) paused(sent serial) {
	r.climb(sent)
	r.resting = true
}

func (r *ramp) next(lastSent time.Time) time.Time {
	if !r.climbing || r.gone == 0 || r.freed > 0 {
		return time.Time{}
	}
	return lastSent.Add(time.Second / time.Duration(r.gone+1))
}

// send counts the request that follows the one numbered sent.
func (r *ramp) send(now time.Time, sent serial) {
	if r.resting {
		r.reopen(sent)
	}
	if r.edge > 0 && sent == r.edge {
		r.climb(sent)
	}
	if !r.climbing {
		return
	}
	if r.gone == 0 {
		r.began = now
	}
	r.gone++
	r.freed = max(r.freed-1, 0)
	r.climbing = now.Sub(r.began) < rampTime
}

func (r *ramp) reopen(sent serial) {
	r.edge = 0
	if took := sent - r.opened - serial(r.refusals); r.usedUp && took >= minWindow {
		r.edge = sent + took
	}
	r.resting, r.opened, r.refusals, r.usedUp = false, sent, 0, false
}

// accepted frees two more, or all if a quota now says how many may go.
func (r *ramp) accepted(n serial, quotaKnown bool) {
	if r.climbing && n > r.foot {
		r.freed += 2
		r.climbing = !quotaKnown
	}
}

func (r *ramp) refused(n serial, usedUp bool) {
	if n > r.opened {
		r.refusals++
		r.usedUp = r.usedUp || usedUp
	}
}
