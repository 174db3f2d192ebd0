package proxies

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// A cluster is three pods behind haproxy in TCP mode, which ties each connection
// to one of them.
type cluster struct {
	t      *testing.T
	route  route
	url    string
	client *http.Client
	pool   *http.Transport

	sick atomic.Int32 // the number of a pod, from 1; zero until one falls sick
}

func newCluster(t *testing.T, route route, policy rebound.Policy, serve func(c *cluster, pod int32, r *http.Request) (status int)) *cluster {
	c := &cluster{t: t, route: route}
	var pods []string
	for pod := int32(1); pod <= 3; pod++ {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(serve(c, pod, r))
			fmt.Fprint(w, r.RemoteAddr)
		}))
		s.Config.ErrorLog = log.New(io.Discard, "", 0) // startProxy's check is no TLS handshake
		s.EnableHTTP2 = route.proto == 2
		s.StartTLS()
		t.Cleanup(s.Close)
		pods = append(pods, s.Listener.Addr().String())
	}
	p := startProxy(t, route.program, settings{Backends: pods})
	c.url = "https://" + p.settings.Listen
	policy.BaseDelay = 20 * time.Millisecond
	c.client, c.pool = clientOf(p, route.proto, wrappedBase, policy)
	return c
}

// sicken makes the first pod that it is asked about answer 503 from then on.
func (c *cluster) sicken(pod int32) (status int) {
	if c.sick.CompareAndSwap(0, pod); c.sick.Load() == pod {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// succeed makes a call that must succeed, and returns the connection that
// answered it, as its pod sees it.
func (c *cluster) succeed(k kind) (connection string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	req, err := k.request(ctx, c.url, "order")
	var resp *http.Response
	if err == nil {
		resp, err = c.client.Do(req)
	}
	if err != nil {
		c.t.Errorf("%s: %v", k, err)
		return ""
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
	if err != nil || resp.StatusCode != http.StatusOK || resp.ProtoMajor != c.route.proto {
		c.t.Errorf("%s: status %d over %s, and error %v", k, resp.StatusCode, resp.Proto, err)
	}
	return string(body)
}

func TestCallsLeaveASickPod(t *testing.T) {
	through(t, func(t *testing.T, route route) {
		var requests atomic.Int32
		c := newCluster(t, route, rebound.Policy{}, func(c *cluster, pod int32, _ *http.Request) int {
			requests.Add(1)
			return c.sicken(pod)
		})
		const calls = 10
		for range calls {
			c.succeed(get)
		}
		if retries := requests.Load() - calls; retries != 2 {
			t.Errorf("%d retries; want one that retires the connection, and one on a new connection", retries)
		}
	}, balancer)
}

func TestRetiringAConnectionHarmsNoOtherCall(t *testing.T) {
	through(t, func(t *testing.T, route route) {
		var posts atomic.Int32
		var retired atomic.Value
		finish := make(chan struct{})
		c := newCluster(t, route, rebound.Policy{}, func(c *cluster, pod int32, r *http.Request) int {
			if r.Method == http.MethodGet {
				retired.CompareAndSwap(nil, r.RemoteAddr)
				return c.sicken(pod)
			}
			posts.Add(1)
			select {
			case <-finish:
			case <-r.Context().Done():
			}
			return http.StatusOK
		})
		slow := make(chan string, 1)
		go func() { slow <- c.succeed(streamedPost) }() // nothing could send it again
		await(t, "the POST to arrive", func() bool { return posts.Load() > 0 })
		c.succeed(get)
		close(finish)

		// Only over HTTP/2 do calls share a connection.
		if shared := <-slow == retired.Load(); shared != (route.proto == 2) || posts.Load() != 1 {
			t.Errorf("the POST arrived %d times; answered on the retired connection: %v", posts.Load(), shared)
		}
	}, balancer)
}

func TestBusyClientOfFlakyPodsKeepsItsConnections(t *testing.T) {
	const workers, calls = 32, 4000
	through(t, func(t *testing.T, route route) {
		var begun, answered, used atomic.Int32
		// A busy client gets other answers during each backoff. A starved machine
		// might not, so each retry waits for one.
		stayBusy := func(e rebound.Event) {
			for before := answered.Load(); answered.Load() == before && begun.Load() < calls && e.Request.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
		}
		policy := rebound.Policy{
			MaxAttempts: 20, // with five, one call in 3,000 would fail by bad luck alone
			MaxDelay:    100 * time.Millisecond,
			OnRetry:     stayBusy,
			OnDone:      func(rebound.Event) { answered.Add(1) },
		}
		c := newCluster(t, route, policy, func(*cluster, int32, *http.Request) int {
			if rand.IntN(5) == 0 {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		})
		c.pool.MaxConnsPerHost = workers // or it dials spares while handshakes are slow

		// Only those that answer count, since over HTTP/2 every waiting worker dials
		// and one wins. After the last call begins, the client is no longer busy.
		var seen sync.Map
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for begun.Add(1) <= calls && !t.Failed() {
					if _, again := seen.LoadOrStore(c.succeed(get), true); !again && begun.Load() < calls {
						used.Add(1)
					}
				}
			})
		}
		wg.Wait()
		if t.Logf("%d connections for %d calls", used.Load(), calls); used.Load() > calls/100 {
			t.Error("want at most one for each 100 calls")
		}
	}, balancer)
}
