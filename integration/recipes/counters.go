package recipes

import (
	"expvar"

	"github.com/rebound/rebound"
)

// Counted returns p with hooks that add to counters, such as expvar.NewMap("rebound").
func Counted(p rebound.Policy, counters *expvar.Map) rebound.Policy {
	p.OnAttempt = func(rebound.Event) { counters.Add("attempts", 1) }
	p.OnDone = func(e rebound.Event) {
		counters.Add("calls", 1)
		switch {
		case e.Reason != "":
			counters.Add("failed_"+string(e.Reason), 1)
		case e.Attempt > 1:
			counters.Add("saved_by_a_retry", 1)
		}
	}
	return p
}
