package interactive

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/bench/internal/replicas"
)

const (
	ms    = time.Millisecond
	limit = 300 * ms

	// Every host is healthy at first, so that each client can learn its speed.
	warmUp = 5 * time.Second
	// A run goes on after its fault, to show when the calls come back.
	aftermath = 5 * time.Second
)

// A scenario is a fault that begins after the warm-up.
type scenario struct {
	name  string
	hosts []replicas.Host // as they are during the fault
	lasts time.Duration
	limit time.Duration // of each call
	paths int
}

var (
	healthy = replicas.Healthy
	busy    = replicas.Answers(http.StatusServiceUnavailable, 0)
	slow    = replicas.Takes(2 * time.Second)

	firstRefuses = faulty("The first of three refuses", replicas.Refuses, healthy, healthy)
	firstIsBusy  = faulty("The first of three answers 503", busy, healthy, healthy)
	firstIsMute  = faulty("The first of three never answers", replicas.BlackHole, healthy, healthy)
	onlyIsMute   = scenario{name: "The only host never answers", hosts: []replicas.Host{replicas.BlackHole}, lasts: 45 * time.Second, limit: limit}
	flaky        = faulty("30% of requests fail", replicas.Share(0.3, busy))
	fewAreSlow   = faulty("2% of answers take 2s", replicas.Share(0.02, slow))
	manyAreSlow  = faulty("20% of answers take 2s", replicas.Share(0.2, slow))

	scenarios = []scenario{
		firstRefuses, firstIsBusy, firstIsMute,
		faulty("One sends 429, one refuses, one is well", replicas.Answers(http.StatusTooManyRequests, 600), replicas.Refuses, healthy),
		faulty("All three are down", busy, replicas.Refuses, busy),
		onlyIsMute, flaky,
		{name: "One path of four is dead", hosts: []replicas.Host{replicas.OnPath("/0", busy)}, lasts: 30 * time.Second, limit: limit, paths: 4},
		fewAreSlow, manyAreSlow,
		{name: "Answers get 50 ms slower each second", hosts: []replicas.Host{slowing}, lasts: 30 * time.Second, limit: 5 * time.Second},
	}
)

var slowing = replicas.From(warmUp, replicas.SlowsDown(50*ms))

func faulty(name string, hosts ...replicas.Host) scenario {
	return scenario{name: name, hosts: hosts, lasts: 30 * time.Second, limit: limit}
}

// play runs s, and returns what happened during the fault and after it.
func (s scenario) play(t *testing.T, c contender, seed uint64) (during, after replicas.Result) {
	healed := warmUp + s.lasts
	model := replicas.Scenario{Length: healed + aftermath, Paths: s.paths}
	for _, host := range s.hosts {
		model.Hosts = append(model.Hosts, replicas.During(warmUp, healed, host))
	}
	synctest.Test(t, func(*testing.T) {
		r := model.Run(func(base http.RoundTripper) http.RoundTripper {
			return c.client(service{base, model.URLs(), s.limit})
		}, seed)
		during, after = r.Between(warmUp, healed), r.Between(healed, model.Length)
		time.Sleep(time.Minute) // for the peers' idle goroutines to end
	})
	return during, after
}
