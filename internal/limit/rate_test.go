package limit

import (
	"math"
	"testing"
	"time"
)

func TestRateLetsABurstGoAndThenSpacesRequests(t *testing.T) {
	h := newHarness(Rules{Rate: 10, Burst: 3})
	equal(t, "first burst", len(h.burst(9)), 3)
	equal(t, "wait", h.held(), 100*time.Millisecond)
	h.pass(time.Hour)
	equal(t, "burst after a rest", len(h.burst(9)), 3)
}

func TestRateMakesUpForLateTimers(t *testing.T) {
	h := newHarness(Rules{Rate: 1000})
	h.next()
	h.lag = 4 * time.Millisecond
	h.pass(h.held() + h.lag)
	h.lagged = h.now
	equal(t, "requests that were due", len(h.burst(9)), 5)
	h.pass(time.Second)
	equal(t, "requests after a rest", len(h.burst(9)), 1)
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
		equal(t, "requests at once", len(newHarness(c.rules).burst(9)), c.want)
	}
}
