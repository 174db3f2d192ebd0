package storms

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/internal/storm"
)

// TestSweep is the larger form of the library's own sweep.
func TestSweep(t *testing.T) {
	t.Parallel()
	const workloads = 1000
	behind, worst := 0, 0.0
	for seed := range uint64(workloads) {
		s := storm.Ordinary(seed)
		gap := success(t, s, seed, true) - success(t, s, seed, false)
		if worst = max(worst, gap); gap > 3 {
			behind++
			t.Logf("%.1f points behind: %s", gap, s.Name)
		}
	}
	t.Logf("over 3 points behind plain backoff in %d of %d workloads, and %.1f at worst", behind, workloads, worst)
	if behind > workloads*2/100 || worst >= 25 {
		t.Fail()
	}
}

// success plays a small workload several times. Among five calls, the luck of
// two would be worth 40 points.
func success(t *testing.T, s storm.Scenario, seed uint64, disableThrottle bool) float64 {
	const enough = 100
	client := func(base http.RoundTripper) http.RoundTripper {
		return &rebound.Transport{Base: base, Policy: rebound.Policy{BaseDelay: s.Delay}, DisableThrottle: disableThrottle}
	}
	var all storm.Result
	for ; len(all.Calls) < enough; seed++ {
		synctest.Test(t, func(*testing.T) { all.Calls = append(all.Calls, s.Run(client, seed).Calls...) })
	}
	return all.Success()
}
