package limit

import "time"

const (
	// After a pause the server has said that it is ready, so a ramp hardly waits
	// for slow answers. At a window's edge a refusal is expected, so it does.
	afterPause = time.Second
	atEdge     = 30 * time.Second

	// A ramp ends after this many steps. By then time alone lets thousands go.
	rampSteps = 10
)

// A ramp lets requests go gradually, where the server may well refuse them.
// One goes first. Each that is accepted frees two more, and in case answers are
// slow, the nth may go 1/n of a step after the one before.
//
// Its zero value holds nothing.
type ramp struct {
	step  time.Duration
	after serial    // the last request before it
	began time.Time // when the first went
	gone  int
	freed int
}

func (r *ramp) next(f flow) time.Time {
	if r.gone == 0 || r.freed > 0 {
		return time.Time{}
	}
	return f.lastSent.Add(r.step / time.Duration(r.gone+1))
}

func (r *ramp) send(now time.Time) {
	if r.step == 0 {
		return
	}
	if r.gone == 0 {
		r.began = now
	}
	r.gone++
	r.freed = max(r.freed-1, 0)
	if now.Sub(r.began) >= rampSteps*r.step {
		*r = ramp{}
	}
}

// accepted frees two more, or all if a quota now says how many may go.
func (r *ramp) accepted(n serial, quotaKnown bool) {
	switch {
	case r.step == 0 || n <= r.after:
	case quotaKnown:
		*r = ramp{}
	default:
		r.freed += 2
	}
}
