package targets

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/replicas"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var (
	interactive = rebound.InteractivePolicy(300 * ms)
	busy        = replicas.Answers(503, 0)
)

// meet plays a scenario at several rates, each with a seed of its own.
func meet(t *testing.T, name string, s replicas.Scenario, p rebound.Policy, check func(*testing.T, replicas.Result)) {
	if len(s.Hosts) > 1 {
		p.Endpoints = s.URLs()
	}
	for seed, rate := range []float64{60, 130} {
		t.Run(fmt.Sprintf("%s, %v a second", name, rate), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s.Rate = rate
				check(t, s.Run(func(base http.RoundTripper) http.RoundTripper {
					return &rebound.Transport{Base: base, Policy: p}
				}, uint64(seed)))
			})
		})
	}
}

// firstOfThree has the first host sick from 5s to 35s.
func firstOfThree(sick replicas.Host) replicas.Scenario {
	return replicas.Scenario{Length: 42 * sec, Hosts: []replicas.Host{replicas.During(5*sec, 35*sec, sick), replicas.Healthy, replicas.Healthy}}
}

func wantTrafficBack(t *testing.T, r replicas.Result) {
	between(t, "requests to the sick host", len(r.Between(5*sec, 35*sec).Requests[0]), 8, 3*30)
	between(t, "percent back at the first host", r.Between(40*sec, 42*sec).Percent(func(c replicas.Call) bool { return c.Host == 0 }), 99, 100)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for policy, p := range map[string]rebound.Policy{"default": {}, "interactive": interactive} {
		for fault, sick := range map[string]replicas.Host{"refuses": replicas.Refuses, "503": busy} {
			meet(t, policy+", the first "+fault, firstOfThree(sick), p, func(t *testing.T, r replicas.Result) {
				equal(t, "success", r.Success(), 100)
				between(t, "slowest call", r.Latency(100), 0, 60*ms)
				wantTrafficBack(t, r)
			})
		}
		limited := replicas.Scenario{Length: 10 * sec, Hosts: []replicas.Host{replicas.Answers(429, 600), replicas.Refuses, replicas.Healthy}}
		meet(t, policy+", one is limited and one dead", limited, p, func(t *testing.T, r replicas.Result) {
			equal(t, "success", r.Success(), 100)
			between(t, "slowest call", r.Latency(100), 0, 60*ms)
			equal(t, "requests after its hint", len(r.Between(100*ms, 10*sec).Requests[0]), 0)
		})
		dead := replicas.Scenario{Length: 30 * sec, Hosts: []replicas.Host{busy, replicas.Refuses, busy}}
		meet(t, policy+", all are down", dead, p, func(t *testing.T, r replicas.Result) {
			between(t, "load", r.Load(), 0, 1.15)
		})
	}
	meet(t, "interactive, the first is a black hole", firstOfThree(replicas.BlackHole), interactive, func(t *testing.T, r replicas.Result) {
		between(t, "success", r.Success(), 99.9, 100)
		known := r.Between(6*sec, 42*sec)
		equal(t, "success once it is known", known.Success(), 100)
		between(t, "p98", known.Latency(98), 0, 25*ms)
		wantTrafficBack(t, r)
	})
	meet(t, "unhedged, the first is a black hole", firstOfThree(replicas.BlackHole), rebound.Policy{AttemptTimeout: 5 * sec}, func(t *testing.T, r replicas.Result) {
		equal(t, "success", r.Success(), 100)
		known := r.Between(11*sec, 35*sec)
		between(t, "p98", known.Latency(98), 0, 25*ms)
		between(t, "a probe's time", known.Latency(100), sec, sec+25*ms)
	})
}

func TestFailFast(t *testing.T) {
	t.Parallel()
	hole := replicas.Scenario{Length: 56 * sec, Hosts: []replicas.Host{replicas.During(5*sec, 50*sec, replicas.BlackHole)}}
	meet(t, "a black hole", hole, interactive, func(t *testing.T, r replicas.Result) {
		equal(t, "slowest call", r.Latency(100), 300*ms)
		equal(t, "p98 while it is down", r.Between(6*sec, 50*sec).Latency(98), 0)
		between(t, "requests while it is down", len(r.Between(5*sec, 50*sec).Requests[0]), 8, 2*45)
		equal(t, "success after it healed", r.Between(54*sec, 56*sec).Success(), 100)
	})
	flaky := replicas.Scenario{Length: 20 * sec, Hosts: []replicas.Host{replicas.Share(0.3, busy)}}
	meet(t, "30% fail", flaky, interactive, func(t *testing.T, r replicas.Result) {
		between(t, "success", r.Success(), 96, 100)
	})
	for fault, sick := range map[string]replicas.Host{"503": busy, "a hang": replicas.BlackHole, "a refusal": replicas.Refuses} {
		path := replicas.Scenario{Length: 20 * sec, Paths: 4, Hosts: []replicas.Host{replicas.OnPath("/0", sick)}}
		meet(t, "one path of four gets "+fault, path, interactive, func(t *testing.T, r replicas.Result) {
			equal(t, "percent that failed on other paths", r.Percent(func(c replicas.Call) bool { return c.Path != 0 && !c.OK }), 0)
		})
	}
}

func TestHedgingCutsTheTailForLittleLoad(t *testing.T) {
	t.Parallel()
	tail := replicas.Scenario{Length: 30 * sec, Hosts: []replicas.Host{replicas.Share(0.02, replicas.Takes(2*sec))}}
	meet(t, "2% take 2s", tail, rebound.Policy{Hedge: true}, func(t *testing.T, r replicas.Result) {
		between(t, "p99", r.Latency(99), 0, 120*ms)
		between(t, "load", r.Load(), 1.01, 1.08)
	})
	slower := replicas.Scenario{Length: 30 * sec, Hosts: []replicas.Host{replicas.SlowsDown(50 * ms)}}
	for name, p := range map[string]rebound.Policy{"Hedge": {Hedge: true}, "HedgeAfter": {HedgeAfter: 30 * ms}} {
		meet(t, name+", steadily slower", slower, p, func(t *testing.T, r replicas.Result) {
			between(t, "load", r.Load(), 1, 1.11)
		})
	}
}
