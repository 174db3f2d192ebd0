package targets

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
)

var (
	well     = cluster.Answer(http.StatusOK, cluster.Usual)
	balanced = rebound.Policy{Balance: true}
)

// A service is five replicas, and a client of theirs.
type service struct {
	*cluster.Cluster
	client http.RoundTripper
	method string
	sent   atomic.Int32 // attempts
}

// overReplicas runs f for both protocols, on fake time.
func overReplicas(t *testing.T, name string, p rebound.Policy, f func(*testing.T, *service)) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint(name, ", HTTP/2 ", http2), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s, p := &service{Cluster: cluster.New(t, 5, http2)}, p
				p.OnAttempt = func(rebound.Event) { s.sent.Add(1) }
				s.client = s.Transport(p)
				f(t, s)
			})
		})
	}
}

// A spell is what happened to the calls of some seconds.
type spell struct {
	success, load float64
	requests      []int
	shares        []float64 // of the calls, for each replica
}

// run makes 100 calls a second, and waits for the last.
func (s *service) run(seconds int) spell {
	s.Requests()
	s.sent.Store(0)
	calls := 100 * seconds
	var wg sync.WaitGroup
	var ok atomic.Int32
	for range calls {
		wg.Go(func() {
			req, _ := http.NewRequest(s.method, cluster.URL, nil)
			if resp, err := s.client.RoundTrip(req); err == nil {
				if _ = resp.Body.Close(); resp.StatusCode == http.StatusOK {
					ok.Add(1)
				}
			}
		})
		time.Sleep(10 * time.Millisecond)
	}
	wg.Wait()
	result := spell{success: 100 * float64(ok.Load()) / float64(calls), load: float64(s.sent.Load()) / float64(calls), requests: s.Requests()}
	for _, n := range result.requests {
		result.shares = append(result.shares, 100*float64(n)/float64(calls))
	}
	return result
}

func TestDefaultLeavesASickReplica(t *testing.T) {
	t.Parallel()
	overReplicas(t, "503", rebound.Policy{}, func(t *testing.T, s *service) {
		s.run(1)
		s.Replicas[0].Handle(cluster.Answer(http.StatusServiceUnavailable, cluster.Usual))
		got := s.run(5)
		equal(t, "success", got.success, 100)
		between(t, "its requests", got.requests[0], 1, 2)
	})
	overReplicas(t, "a hang", rebound.Policy{}, func(t *testing.T, s *service) {
		s.run(1)
		s.Replicas[0].Handle(cluster.Answer(http.StatusOK, time.Hour))
		equal(t, "success until the first timeout", s.run(1).success, 100)
		got := s.run(2)
		equal(t, "success after it", got.success, 100)
		equal(t, "its requests after it", got.requests[0], 0)
	})
	overReplicas(t, "500", rebound.Policy{}, func(t *testing.T, s *service) {
		s.Replicas[0].Handle(cluster.Answer(http.StatusInternalServerError, cluster.Usual))
		between(t, "its requests", s.run(5).requests[0], 8, 10)
	})
	overReplicas(t, "a freeze", rebound.InteractivePolicy(300*time.Millisecond), func(t *testing.T, s *service) {
		s.run(1)
		s.Replicas[0].Set(cluster.Frozen)
		got := s.run(10)
		between(t, "success", got.success, 99, 100)
		between(t, "load", got.load, 1, 1.05)
	})
}

func TestHealthyReplicasAreLeftAlone(t *testing.T) {
	t.Parallel()
	overReplicas(t, "all are well", rebound.Policy{}, func(t *testing.T, s *service) {
		equal(t, "the first's share", s.run(120).shares[0], 100)
		made, _ := s.Connections()
		equal(t, "connections", made, 1)
		lookups := s.Lookups()
		between(t, "lookups", lookups, 1, 24)
		time.Sleep(time.Hour)
		equal(t, "lookups after an idle hour", s.Lookups(), lookups)
	})
	overReplicas(t, "a few requests always get 500 or 404", rebound.Policy{}, func(t *testing.T, s *service) {
		var n atomic.Int32
		s.Replicas[0].Handle(func(w http.ResponseWriter, _ *http.Request) {
			if i := n.Add(1) % 100; i < 3 {
				w.WriteHeader(http.StatusInternalServerError)
			} else if i < 50 {
				w.WriteHeader(http.StatusNotFound)
			}
		})
		equal(t, "the first's share", s.run(10).shares[0], 100)
	})
}

func TestEitherPolicyFollowsTheCluster(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]rebound.Policy{"default": {}, "Balance": balanced} {
		overReplicas(t, name+", the name moves", p, func(t *testing.T, s *service) {
			s.List(s.Replicas[:2]...)
			s.Replicas[0].Handle(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/stream" {
					w.(http.Flusher).Flush()
					time.Sleep(55 * time.Second)
					_, _ = io.WriteString(w, "the end")
				}
			})
			req, _ := http.NewRequest(http.MethodPost, cluster.URL+"stream", nil)
			stream, err := s.client.RoundTrip(req)
			equal(t, "error", err, nil)
			defer stream.Body.Close()

			s.run(1)
			s.List(s.Replicas[2:]...)
			equal(t, "success", s.run(45).success, 100)
			got := s.run(2)
			equal(t, "requests to the old ones", got.requests[0]+got.requests[1], 0)
			text, _ := io.ReadAll(stream.Body)
			equal(t, "the stream", string(text), "the end")
		})
		for fault, strike := range map[string]func(*cluster.Replica){
			"refuse":     func(r *cluster.Replica) { r.Set(cluster.Refusing) },
			"answer 503": func(r *cluster.Replica) { r.Handle(cluster.Answer(http.StatusServiceUnavailable, cluster.Usual)) },
		} {
			overReplicas(t, name+", all "+fault, p, func(t *testing.T, s *service) {
				s.run(1)
				for _, r := range s.Replicas {
					strike(r)
				}
				between(t, "load", s.run(30).load, 1, 1.1)
				made, _ := s.Connections()
				between(t, "connections", made, 1, 100)
				for _, r := range s.Replicas {
					r.Set(cluster.Up)
					r.Handle(well)
				}
				equal(t, "success once they are back", s.run(1).success, 100)
			})
		}
	}
}

func TestBalance(t *testing.T) {
	t.Parallel()
	overReplicas(t, "three are added", balanced, func(t *testing.T, s *service) {
		between(t, "the least share of five", slices.Min(s.run(5).shares), 12, 20)
		s.List(s.Replicas[:2]...)
		s.run(30)
		s.List(s.Replicas...)
		s.run(20)
		between(t, "the least share", slices.Min(s.run(10).shares), 12, 20)
	})
	for fault, strike := range map[string]func(*cluster.Replica){
		"answers 500":         func(r *cluster.Replica) { r.Handle(cluster.Answer(http.StatusInternalServerError, time.Millisecond)) },
		"answers 503":         func(r *cluster.Replica) { r.Handle(cluster.Answer(http.StatusServiceUnavailable, time.Millisecond)) },
		"is ten times slower": func(r *cluster.Replica) { r.Handle(cluster.Answer(http.StatusOK, 10*cluster.Usual)) },
		"freezes":             func(r *cluster.Replica) { r.Set(cluster.Frozen) },
	} {
		overReplicas(t, "one "+fault, balanced, func(t *testing.T, s *service) {
			s.run(1)
			strike(s.Replicas[0])
			got := s.run(15)
			between(t, "success", got.success, 99, 100)
			between(t, "its share", got.shares[0], 0, 2)
			between(t, "load", got.load, 1, 1.02) // which shows the share of one that is frozen
			s.Replicas[0].Set(cluster.Up)
			s.Replicas[0].Handle(well)
			s.run(15)
			between(t, "its share once it is well", s.run(5).shares[0], 12, 30)
		})
	}
	for _, state := range []cluster.State{cluster.Refusing, cluster.Unrouted} {
		overReplicas(t, fmt.Sprint("three are in state ", state), rebound.Policy{Balance: true, MaxAttempts: 1}, func(t *testing.T, s *service) {
			for _, r := range s.Replicas[:3] {
				r.Set(state)
			}
			s.method = http.MethodPost
			equal(t, "success", s.run(20).success, 100)
			before, _ := s.Connections()
			equal(t, "later success", s.run(10).success, 100)
			after, _ := s.Connections()
			between(t, "later connections", after-before, 0, 20)
		})
	}
}

// regions makes each replica an endpoint, at a name of its own.
func regions(t *testing.T, http2 bool, p rebound.Policy) *service {
	s := &service{Cluster: cluster.New(t, 3, http2)}
	p.Endpoints = []string{cluster.URL, "https://b.api.test", "https://c.api.test"}
	base := s.Base()
	base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		replica := s.Replicas[strings.IndexByte("wbc", addr[0])]
		return s.Dial(ctx, network, netip.AddrPortFrom(replica.Addr, 443).String())
	}
	s.client = &rebound.Transport{Base: base, Policy: p}
	return s
}

func TestSickPrimaryGoesLast(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		share float64
		fault http.HandlerFunc
		p     rebound.Policy
	}{
		{"always answers 500", 1, cluster.Answer(http.StatusInternalServerError, cluster.Usual), rebound.Policy{}},
		{"fails half", 0.5, cluster.Answer(http.StatusBadGateway, cluster.Usual), rebound.Policy{}},
		{"hangs 30%", 0.3, cluster.Answer(http.StatusOK, time.Hour), rebound.InteractivePolicy(300 * time.Millisecond)},
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			for _, http2 := range []bool{false, true} {
				t.Run(fmt.Sprint(c.name, ", ", method, ", HTTP/2 ", http2), func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) {
						s, random := regions(t, http2, c.p), rand.New(rand.NewPCG(1, 1))
						var mu sync.Mutex
						s.method = method
						s.Replicas[0].Handle(func(w http.ResponseWriter, r *http.Request) {
							mu.Lock()
							fails := random.Float64() < c.share
							mu.Unlock()
							if fails {
								c.fault(w, r)
							} else {
								well(w, r)
							}
						})
						got := s.run(20)
						between(t, "success", got.success, 97, 100)
						between(t, "its share", got.shares[0], 0, 12)
						s.Replicas[0].Handle(well)
						s.run(10)
						equal(t, "its share once it is well", s.run(1).shares[0], 100)
					})
				})
			}
		}
	}
}
