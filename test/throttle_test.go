package test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// crowd makes n calls at once, and returns their results.
func crowd(ctx context.Context, rt http.RoundTripper, n int, url string) []result {
	results := make([]result, n)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i] = fetch(rt, request(ctx, "GET", url, nil)) })
	}
	wg.Wait()
	return results
}

// throttledAfter returns how long the calls that got no token at all waited.
func throttledAfter(t *testing.T, r *rig) (least, most time.Duration) {
	least = rebound.NoLimit
	for _, e := range r.giveUps {
		if e.Attempt == 1 {
			equal(t, "reason", e.Reason, rebound.ReasonThrottled)
			least, most = min(least, e.Elapsed), max(most, e.Elapsed)
		}
	}
	return least, most
}

func TestThrottledCall(t *testing.T) {
	for name, c := range map[string]struct {
		base   step
		policy rebound.Policy
		lo, hi time.Duration
	}{
		"waits as long as its backoff could": {answer(503), rebound.Policy{}, 30 * time.Second, 30 * time.Second},
		"is not charged for a hint":          {answer(503, "Retry-After", "41"), rebound.Policy{}, 70 * time.Second, 70 * time.Second},
		"stays within its Budget":            {answer(503), rebound.Policy{Budget: 5 * time.Second}, 3 * time.Second, 5 * time.Second},
		"gives up on a limit that is stuck":  {answer(429), rebound.Policy{}, 30 * time.Second, 30 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(c.base, c.policy)
			for _, got := range crowd(t.Context(), r, 200, mockURL) {
				got.wantBody(t, http.StatusText(got.status))
			}
			least, most := throttledAfter(t, r)
			between(t, "shortest wait", least, c.lo, c.hi)
			between(t, "longest wait", most, c.lo, c.hi)
		})
	}
	bubble(t, "wakes at once when cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)
		for _, got := range crowd(ctx, newRig(answer(503), rebound.Policy{}), 200, mockURL) {
			wantIs(t, got.err, context.Canceled)
			equal(t, "time", got.took, 10*time.Second)
		}
	})
}

func TestServerErrorsEarnNoRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var retries atomic.Int32
		crowd(t.Context(), &rebound.Transport{Base: step(func(req *http.Request) (*http.Response, error) {
			if rebound.Attempt(req.Context()) == 1 {
				return answer(503)(req)
			}
			retries.Add(1)
			return answer(500)(req)
		})}, 1000, mockURL)
		between(t, "retries", int(retries.Load()), 1, 100)
	})
}

func TestRetriesComeBackWithTheHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &rebound.Transport{Base: step(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/down" || req.URL.Path == "/twice" && rebound.Attempt(req.Context()) <= 2 {
				return answer(503)(req)
			}
			return answer(200)(req)
		})}
		crowd(t.Context(), tr, 500, mockURL+"down")
		crowd(t.Context(), tr, 20, mockURL+"up")
		between(t, "time", fetch(tr, get(t, mockURL+"twice")).want(t, 200).took, 3*time.Second, 10*time.Second)
	})
}

func TestShortWaitsSeeARecoverySoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := time.Now().Add(time.Second)
		r := newRig(step(func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(up) {
				return nil, errRefused
			}
			return answer(200)(req)
		}), rebound.Policy{BaseDelay: 20 * time.Millisecond, MaxDelay: 300 * time.Millisecond, MaxAttempts: 200})
		for _, got := range crowd(t.Context(), r, 16, mockURL) {
			between(t, "time", got.want(t, 200).took, time.Second, 2*time.Second)
		}
	})
}

func TestDisableThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := play(answer(503))
		crowd(t.Context(), &rebound.Transport{Base: base, DisableThrottle: true}, 200, mockURL)
		equal(t, "requests", base.sent(), 1000)
	})
}

func TestThrottleIsPerHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &rebound.Transport{Policy: rebound.Policy{Jitter: noJitter}, Base: step(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/down" || rebound.Attempt(req.Context()) == 1 && req.URL.Path == "/blip" {
				return answer(503)(req)
			}
			return answer(200)(req)
		})}
		crowd(t.Context(), tr, 200, "http://api.test/down")
		equal(t, "a first attempt", fetch(tr, get(t, "http://api.test/up")).want(t, 200).took, 0)
		for _, other := range []string{"http://other.test/blip", "http://api.test:8080/blip"} {
			for _, got := range crowd(t.Context(), tr, 10, other) {
				equal(t, other, got.want(t, 200).took, time.Second)
			}
		}
		base := play(answer(503))
		tr = &rebound.Transport{Base: base, Policy: rebound.Policy{MaxAttempts: 2}}
		crowd(t.Context(), tr, 200, "https://api.test/")
		before := base.sent()
		crowd(t.Context(), tr, 200, "https://API.test:443/")
		between(t, "retries to the same host, spelled otherwise", base.sent()-before-200, 0, 20)
	})
}

func TestTenThousandConcurrentCalls(t *testing.T) {
	// On real time, since a bubble makes the race detector crawl with this many.
	tr := &rebound.Transport{Policy: rebound.Policy{BaseDelay: 100 * time.Millisecond, MaxAttempts: 10}, Base: step(func(req *http.Request) (*http.Response, error) {
		if rebound.Attempt(req.Context()) == 1 {
			return answer(503)(req)
		}
		return answer(200)(req)
	})}
	for _, got := range crowd(t.Context(), tr, 10_000, mockURL) {
		got.want(t, 200)
	}
}

// heapAfterHosts returns how much memory a Transport holds once each of n
// hosts has failed a retry.
func heapAfterHosts(t testing.TB, n int) int64 {
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	tr := &rebound.Transport{Base: answerWith(503, http.NoBody), Policy: rebound.Policy{Schedule: []time.Duration{0}}}
	req, before := get(t, mockURL), live()
	for i := range n {
		req.URL.Host = fmt.Sprint("host", i, ".test")
		fetch(tr, req).want(t, 503)
	}
	defer runtime.KeepAlive(tr)
	return live() - before
}

func TestMemoryIsFlatOverManyHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if held := heapAfterHosts(t, 30_000); held > 1<<20 {
			t.Errorf("the Transport holds %d bytes", held)
		}
	})
}

func BenchmarkMillionFailingHosts(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(heapAfterHosts(b, 1_000_000)), "B-held")
	}
}
