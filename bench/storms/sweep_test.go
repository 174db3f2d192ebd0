package storms

import (
	"net/http"
	"testing"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/storm"
)

// TestSweep is the larger form of the library's own sweep.
func TestSweep(t *testing.T) {
	t.Parallel()
	const workloads = 1000
	behind, worst := 0, 0.0
	for seed := range uint64(workloads) {
		s := storm.Ordinary(seed)
		gap := s.Behind(t, func(throttled bool) storm.Client {
			return func(base http.RoundTripper) http.RoundTripper {
				return &rebound.Transport{Base: base, Policy: rebound.Policy{BaseDelay: s.Delay}, DisableThrottle: !throttled}
			}
		}, seed)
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
