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
	step   time.Duration
	after  serial // the last request before it
	begins time.Time
	gone   int
	freed  int
}

func newRamp(begins time.Time, step time.Duration, f flow) ramp {
	return ramp{step: step, after: f.sent, begins: begins}
}

func (r *ramp) next(f flow) time.Time {
	if r.gone == 0 || r.freed > 0 || f.pending == 0 {
		return time.Time{}
	}
	return f.lastSent.Add(r.step / time.Duration(r.gone+1))
}

func (r *ramp) send(now time.Time) {
	switch age := now.Sub(r.begins); {
	case age >= rampSteps*r.step:
		*r = ramp{}
	case age >= 0:
		r.gone, r.freed = r.gone+1, max(r.freed-1, 0)
	}
}

func (r *ramp) accepted(n serial) {
	if n > r.after && r.gone > 0 {
		r.freed += 2
	}
}
