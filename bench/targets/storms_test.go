package targets

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/storm"
)

func clientFor(s storm.Scenario, throttled bool) storm.Client {
	return func(base http.RoundTripper) http.RoundTripper {
		return &rebound.Transport{Base: base, Policy: rebound.Policy{BaseDelay: s.Delay}, DisableThrottle: !throttled}
	}
}

// hold holds the median of several plays to the scenario's targets, since
// jitter is not seeded.
func hold(t *testing.T, s storm.Scenario) {
	t.Run(s.Name, func(t *testing.T) {
		plays := make([]storm.Result, 3)
		for seed := range plays {
			synctest.Test(t, func(*testing.T) { plays[seed] = s.Run(clientFor(s, true), uint64(seed)) })
		}
		if score := storm.Median(plays); !score.Meets(s) {
			t.Errorf("got %+v; want success %v, load %v, peak %v", score, s.MinSuccess, s.MaxLoad, s.MaxPeak)
		}
	})
}

// These are the scenarios of bench/storms, scaled down.
func TestStorms(t *testing.T) {
	t.Parallel()
	const s = time.Second
	for _, scenario := range []storm.Scenario{
		{Name: "burst", Calls: 1000, Server: storm.Down(0, 2*s), MinSuccess: 100, MaxLoad: 2.3, MaxPeak: 150},
		{Name: "long blip", Calls: 300, Server: storm.Down(0, 14*s), MinSuccess: 100, MaxLoad: 2.3},
		{Name: "each fails once", Calls: 1000, Over: 5 * s, Server: storm.FailsEach(1), MinSuccess: 100},
		{Name: "outage", Calls: 1200, Over: 60 * s, Server: storm.Down(0, time.Hour), MaxLoad: 1.1},
		{Name: "outage, many clients", Calls: 1200, Over: 120 * s, Clients: 5, Server: storm.Down(0, time.Hour), MaxLoad: 1.35},
		{Name: "flaky", Calls: 2000, Over: 10 * s, Server: storm.Flaky(0.5), MinSuccess: 94, MaxLoad: 2.1},
		{Name: "rate limit", Calls: 1200, Server: storm.RateLimit(20), MinSuccess: 93, MaxLoad: 2.6},
		{Name: "overload", Calls: 3000, Over: 60 * s, Server: storm.Overload(65), MinSuccess: 85, MaxLoad: 2},
		{Name: "in a row", Calls: 100, Workers: 1, Delay: time.Millisecond, Server: storm.FailsEach(4), MinSuccess: 100},
		{Name: "bad path", Calls: 3000, Over: 15 * s, BadPath: 0.3, Server: storm.Flaky(0.02), MinSuccess: 99.5, MaxLoad: 1.4},
		{Name: "short delays", Calls: 100, Delay: s / 10, Server: storm.Down(0, s/2), MinSuccess: 100},
	} {
		hold(t, scenario)
	}
}

func TestThrottleLetsRetriesHelp(t *testing.T) {
	t.Parallel()
	for _, calls := range []int{35, 200, 1000} {
		for _, second := range []time.Duration{time.Second, time.Second / 20} {
			for _, s := range []storm.Scenario{
				{Name: "a blip under a deadline", Timeout: 5 * second, Server: storm.Down(0, 2*second)},
				{Name: "workers whose calls fail three times", Workers: 20, Server: storm.FailsEach(3)},
				{Name: "calls that all fail twice", Server: storm.FailsEach(2)},
			} {
				s.Name = fmt.Sprintf("%s, %d calls, delay %v", s.Name, calls, second)
				s.Calls, s.Delay, s.Service, s.MinSuccess = calls, second, second/50, 97
				hold(t, s)
			}
		}
	}
}

func TestThrottleKeepsUpWithPlainBackoff(t *testing.T) {
	t.Parallel()
	const workloads = 100
	var behind []string
	for seed := range uint64(workloads) {
		s := storm.Ordinary(seed)
		gap := s.Behind(t, func(throttled bool) storm.Client { return clientFor(s, throttled) }, seed)
		if gap >= 25 {
			t.Errorf("%s: %.1f points behind", s.Name, gap)
		}
		if gap > 3 {
			behind = append(behind, s.Name)
		}
	}
	if len(behind) > workloads*2/100 {
		t.Errorf("over 3 points behind in: %q", behind)
	}
}
