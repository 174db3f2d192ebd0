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
	const workloads = 1000
	behind, worst := 0, 0.0
	for seed := range uint64(workloads) {
		s := storm.Ordinary(seed)
		success := func(disableThrottle bool) (percent float64) {
			synctest.Test(t, func(*testing.T) {
				percent = s.Run(func(base http.RoundTripper) http.RoundTripper {
					return &rebound.Transport{Base: base, Policy: rebound.Policy{BaseDelay: s.Delay}, DisableThrottle: disableThrottle}
				}, seed).Success()
			})
			return percent
		}
		gap := success(true) - success(false)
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
