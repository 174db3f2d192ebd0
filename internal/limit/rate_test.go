package limit

import (
	"math"
	"testing"
	"time"
)

func TestRateLetsABurstGoAndThenSpacesRequests(t *testing.T) {
	b := newBench(Rules{Rate: 10, Burst: 3})
	equal(t, "first burst", len(b.burst(9)), 3)
	equal(t, "wait", b.held(), 100*time.Millisecond)
	b.pass(time.Hour)
	equal(t, "burst after a rest", len(b.burst(9)), 3)
}

func TestRateMakesUpForLateTimers(t *testing.T) {
	b := newBench(Rules{Rate: 1000})
	b.next()
	b.lag = 4 * time.Millisecond
	b.pass(b.held() + b.lag)
	b.lagged = b.now
	equal(t, "requests that were due", len(b.burst(9)), 5)
	b.pass(time.Second)
	equal(t, "requests after a rest", len(b.burst(9)), 1)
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
		equal(t, "requests at once", len(newBench(c.rules).burst(9)), c.want)
	}
}
