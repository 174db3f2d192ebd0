package storm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// Ordinary draws a workload in which retries can help: some callers, a first
// delay, perhaps a deadline, and a fault that plain backoff gets through. One in
// three leaves the delay unset, under a deadline of 200ms to 30s.
func Ordinary(seed uint64) Scenario {
	rng := rand.New(rand.NewPCG(seed, 1))
	// Sizes and times are drawn evenly on a log scale.
	draw := func(lo, hi float64) float64 { return lo * math.Pow(hi/lo, rng.Float64()) }
	s := Scenario{Delay: time.Duration(draw(20e6, 1e9))}
	first := s.Delay
	if seed%3 == 0 {
		s.Delay, s.Timeout = 0, time.Duration(draw(200e6, 30e9))
		first = min(s.Timeout/22, time.Second)
	}
	delays := func(n float64) time.Duration { return time.Duration(n * float64(first)) }
	s.Service = delays(draw(0.01, 0.1))

	switch rng.IntN(3) {
	case 0:
		s.Calls = int(draw(5, 500))
		s.Name = fmt.Sprintf("%d calls at once", s.Calls)
	case 1:
		s.Workers = int(draw(3, 200))
		s.Calls = max(200, 3*s.Workers)
		s.Name = fmt.Sprintf("%d workers", s.Workers)
	default:
		s.Calls, s.Over, s.Random = int(draw(100, 600)), delays(draw(5, 60)), true
		s.Name = fmt.Sprintf("%d calls over %v", s.Calls, s.Over.Round(time.Millisecond))
	}

	outlasted := 14.0 // plain backoff waits for 15 first delays at the least
	if s.Timeout > 0 {
		outlasted = 11
	} else if rng.IntN(2) == 0 {
		n := draw(5, 30)
		s.Timeout, outlasted = delays(n), min(outlasted, n/2)
	}
	s.Name += fmt.Sprintf(", delay %v, deadline %v: ", s.Delay.Round(time.Millisecond), s.Timeout.Round(time.Millisecond))

	switch fault := rng.IntN(5); {
	case fault == 0:
		share := 0.4 * rng.Float64()
		s.Server, s.Name = Flaky(share), s.Name+fmt.Sprintf("%.0f%% fail", 100*share)
	case fault == 1 && s.Timeout == 0:
		n := 1 + rng.IntN(3)
		s.Server, s.Name = FailsEach(n), s.Name+fmt.Sprintf("each fails %d times", n)
	case fault == 1 && s.Delay == 0:
		share := 0.05 * rng.Float64()
		s.Server, s.Name = Hangs(share), s.Name+fmt.Sprintf("%.0f%% hang", 100*share)
	case fault == 2 || fault == 3:
		s.Server, s.BadPath = Flaky(0.05*rng.Float64()), 0.3*rng.Float64()
		if s.BadCode = http.StatusServiceUnavailable; fault == 3 {
			s.BadCode = http.StatusTooManyRequests
		}
		s.Name += fmt.Sprintf("%.0f%% always get %d", 100*s.BadPath, s.BadCode)
	default:
		from, length := s.Over/4, delays(draw(0.5, outlasted))
		s.Server, s.Name = Down(from, from+length), s.Name+fmt.Sprintf("down for %v", length.Round(time.Millisecond))
	}
	return s
}

// Behind returns by how many points the throttle's success falls short of plain
// backoff's in s. client makes either one. A small workload
// is played several times: among five calls, the luck of two would be
// worth 40 points.
func (s Scenario) Behind(t *testing.T, client func(throttled bool) Client, seed uint64) float64 {
	const enough = 100
	success := func(throttled bool) float64 {
		var all Result
		for seed := seed; len(all.Calls) < enough; seed++ {
			synctest.Test(t, func(*testing.T) { all.Calls = append(all.Calls, s.Run(client(throttled), seed).Calls...) })
		}
		return all.Success()
	}
	return success(false) - success(true)
}
