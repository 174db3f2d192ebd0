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

func TestOrdinaryTimeouts(t *testing.T) {
	t.Parallel()
	for _, s := range storm.Deadlines() {
		hold(t, s)
	}
}

func success(t *testing.T, s storm.Scenario, p rebound.Policy) (percent float64) {
	synctest.Test(t, func(*testing.T) {
		percent = s.Run(func(base http.RoundTripper) http.RoundTripper { return &rebound.Transport{Base: base, Policy: p} }, 1).Success()
	})
	return percent
}

func TestBacklogOfSlowCallsClearsBeforeTheirDeadline(t *testing.T) {
	t.Parallel()
	s := storm.Scenario{Calls: 400, Service: 280 * time.Millisecond, Timeout: 5 * time.Second, Server: storm.Down(0, 2*time.Second)}
	poor := 0
	for range 60 {
		if success(t, s, rebound.Policy{}) < 90 {
			poor++
		}
	}
	between(t, "runs under 90%", poor, 0, 2)
}

func TestShortDeadlineDoesNoMoreHarmThanAPatientCall(t *testing.T) {
	for _, clients := range []int{1, 10} {
		t.Run(fmt.Sprint(clients, " clients"), func(t *testing.T) {
			t.Parallel()
			const capacity = 64
			patient := success(t, storm.Lasting(capacity, clients, 15*time.Second), rebound.Policy{BaseDelay: time.Second})
			never := success(t, storm.Lasting(capacity, clients, 0), rebound.Policy{MaxAttempts: 1})
			for _, d := range []time.Duration{200 * time.Millisecond, time.Second, 3 * time.Second} {
				between(t, fmt.Sprint("success with ", d), success(t, storm.Lasting(capacity, clients, d), rebound.Policy{}), patient-5, never+5)
			}
		})
	}
}
