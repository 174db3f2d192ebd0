package limit

import (
	"math"
	"testing"
	"time"
)

// burst sends as many requests as may go at once, up to nine.
func (g *gate) burst(now instant) (n int) {
	for w := (&waiter{route: g.routes.find("")}); n < 9 && g.open(now, w); n++ {
		g.record(now, w.route, g.send(now, w), new(report))
	}
	return n
}

func TestRateLetsABurstGoAndThenSpacesRequests(t *testing.T) {
	g := newGate(Rules{Rate: 10, Burst: 3})
	equal(t, "first burst", g.burst(epoch), 3)
	equal(t, "wait", until(g.rate.next, epoch), 100*ms)
	equal(t, "burst after a rest", g.burst(at(time.Hour)), 3)
}

func TestRateMakesUpForLateTimers(t *testing.T) {
	g := newGate(Rules{Rate: 1000})
	g.burst(epoch)
	g.lag, g.lagged = 4*ms, at(5*ms)
	equal(t, "requests that were due", g.burst(at(5*ms)), 5)
	equal(t, "requests after a rest", g.burst(at(time.Second)), 1)
}

func TestExtremeRatesDoNotOverflow(t *testing.T) {
	for _, c := range []struct {
		rules Rules
		want  int
	}{
		{Rules{Rate: math.MaxFloat64}, 9},
		{Rules{Rate: math.SmallestNonzeroFloat64}, 1},
		{Rules{Rate: 1, Burst: math.MaxInt}, 9},
	} {
		equal(t, "requests at once", newGate(c.rules).burst(epoch), c.want)
	}
}
