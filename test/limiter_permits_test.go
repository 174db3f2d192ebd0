package test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

func TestPermitIsHeldUntilTheBodyIsDone(t *testing.T) {
	for name, finish := range map[string]func(io.ReadCloser, context.CancelFunc){
		"read":      func(body io.ReadCloser, _ context.CancelFunc) { _, _ = io.Copy(io.Discard, body) },
		"closed":    func(body io.ReadCloser, _ context.CancelFunc) { body.Close() },
		"cancelled": func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() },
	} {
		bubble(t, name, func(t *testing.T) {
			r := limited(answer(200), &rebound.Limiter{MaxInFlight: 1})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			resp, err := r.RoundTrip(request(ctx, http.MethodGet, mockURL, nil))
			if err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Second, func() { finish(resp.Body, cancel) })
			equal(t, "another host's wait", once(t, r, "http://other.test/").took, 0)
			equal(t, "the next call's wait", fetch(r, within(t, time.Hour)).want(t, 200).took, time.Second)
		})
	}
}

func TestCallThatWaitsToRetryHoldsNoPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(play(answerWith(502, io.LimitReader(endless, 8<<20)), answer(200)), &rebound.Limiter{MaxInFlight: 1})
		results := together(t, r, 2)()
		equal(t, "the retried call's time", results[0].want(t, 200).took, time.Second)
		equal(t, "the other's", results[1].want(t, 200).took, 0)
	})
}

// A gauge counts attempts in flight, and remembers the most.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func TestPermitsSurviveCallersThatMisbehave(t *testing.T) {
	const permits, callers, calls = 4, 30, 40
	moment := func() time.Duration { return rand.N(50 * time.Millisecond) }
	synctest.Test(t, func(t *testing.T) {
		var inFlight gauge
		var healthy atomic.Bool
		steps := []step{answer(200), answer(200), answer(200), answer(502), answer(429), answer(503, "Retry-After", "0.1"), fail(errReset),
			answer(200, remaining("0", "1")...), answer(200, remaining("2", "1")...)}
		base := step(func(req *http.Request) (*http.Response, error) {
			inFlight.add(1)
			defer inFlight.add(-1)
			if healthy.Load() {
				return slowly(time.Hour, answer(200))(req)
			}
			return slowly(moment(), steps[rand.N(len(steps))])(req)
		})
		hook := func(rebound.Event) {
			if !healthy.Load() && rand.N(20) == 0 {
				panic("hook")
			}
		}
		rt := &rebound.Transport{Base: base, Policy: rebound.Policy{
			Limiter: &rebound.Limiter{MaxInFlight: permits}, BaseDelay: 10 * time.Millisecond, AttemptTimeout: rebound.NoLimit, Budget: rebound.NoLimit,
			OnAttempt: hook, OnRetry: hook, OnGiveUp: hook, OnDone: hook,
			Classify: func(e rebound.Event, _ *rebound.Verdict) { hook(e) },
		}}

		call := func() {
			defer func() {
				if v := recover(); v != nil && v != "hook" {
					t.Errorf("panic: %v", v)
				}
			}()
			ctx := t.Context()
			if rand.N(2) == 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 40*moment())
				time.AfterFunc(40*moment(), cancel)
			}
			resp, err := rt.RoundTrip(request(ctx, http.MethodPut, mockURL+"abc"[rand.N(3):], strings.NewReader("item")))
			if err == nil && (ctx == t.Context() || rand.N(2) == 0) { // else only its context ends it
				time.Sleep(moment())
				resp.Body.Close()
			}
		}
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for range calls {
					call()
				}
			})
		}
		wg.Wait()
		equal(t, "most in flight", inFlight.most, permits)

		time.Sleep(time.Hour) // for what it learned to expire
		healthy.Store(true)
		inFlight.most = 0
		together(t, rt, permits+1)()
		equal(t, "permits left", inFlight.most, permits)
	})
}

// callHosts makes one call to each of many hosts.
func callHosts(t *testing.T, rt http.RoundTripper, from, to int) {
	req := request(context.Background(), http.MethodDelete, mockURL, nil)
	for i := from; i < to; i++ {
		req.URL = &url.URL{Scheme: "http", Host: strconv.Itoa(i) + ".test"}
		resp, err := rt.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
}

// bench/jobs measures the memory of a million keys.
func TestKeyIsKeptWhileItsRateMatters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hosts = 50_000
		base := play(answer(200))
		r := &rebound.Transport{Base: base, Policy: rebound.Policy{Limiter: &rebound.Limiter{Rate: 1.0 / 60}, Budget: sec}}
		callHosts(t, r, 0, hosts)
		for i := 0; i < hosts; i += 10 {
			wantError(t, fetch(r, get(t, "http://"+strconv.Itoa(i)+".test")).err, rebound.ReasonLimited, 0)
		}
		equal(t, "requests", base.sent(), hosts)
	})
}

func TestBusyKeysAreNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(play(answer(403, "Retry-After", "60"), answer(200)), &rebound.Limiter{MaxInFlight: 1})
		once(t, r, "http://paused.test/")
		resp, err := r.RoundTrip(get(t, mockURL))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()

		callHosts(t, r, 0, 20_000)
		equal(t, "the paused key's wait", once(t, r, "http://paused.test/").took, time.Minute)
		wantError(t, fetch(r, within(t, time.Second)).err, rebound.ReasonLimited, 0)
	})
}

// BenchmarkWaiters shows that the time for each call does not grow with the
// number that wait, though every answer to the first burst extends their pause.
func BenchmarkWaiters(b *testing.B) {
	for _, n := range []int{2500, 10000, 40000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				release := make(chan struct{})
				var sent atomic.Int32
				base := step(func(req *http.Request) (*http.Response, error) {
					if <-release; int(sent.Add(1)) <= n/10 {
						return answer(403, remaining("0", "0.001")...)(req)
					}
					return answer(200, remaining("1000000", "60")...)(req)
				})
				rt := &rebound.Transport{Base: base, Policy: rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: n / 10}}}
				var started, done sync.WaitGroup
				started.Add(n)
				for range n {
					done.Go(func() {
						started.Done()
						fetch(rt, get(b, mockURL))
					})
				}
				started.Wait()
				close(release)
				done.Wait()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/call")
		})
	}
}
