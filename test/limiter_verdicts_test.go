package test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// job sends so many plain POSTs from so many workers. Item n goes to the path /n.
func job(t *testing.T, rt http.RoundTripper, items, workers int) (lost int, took time.Duration) {
	var taken, failed atomic.Int32
	var wg sync.WaitGroup
	began := time.Now()
	for range workers {
		wg.Go(func() {
			for n := int(taken.Add(1)); n <= items; n = int(taken.Add(1)) {
				got := fetch(rt, request(t.Context(), http.MethodPost, mockURL+strconv.Itoa(n), strings.NewReader("item")))
				if got.body != "OK" {
					failed.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return int(failed.Load()), time.Since(began)
}

// bucket takes so many requests a second, and as many at once.
func bucket(perSecond float64, refusal step) step {
	var mu sync.Mutex
	tokens, filled := perSecond, time.Now()
	return slowly(50*ms, func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if tokens, filled = min(tokens+perSecond*time.Since(filled).Seconds(), perSecond), time.Now(); tokens < 1 {
			return refusal(req)
		}
		tokens--
		return answer(200)(req)
	})
}

func TestBare503IsARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, took := job(t, limited(bucket(5, answer(503)), new(rebound.Limiter)), 600, 200)
		equal(t, "lost", lost, 0)
		between(t, "time", took, 119*sec, 150*sec)
	})
}

func TestThrottleThatComesAs200IsARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := func(*http.Request) (*http.Response, error) { return response(200, strings.NewReader("THROTTLED")), nil }
		r := limited(bucket(5, throttled), new(rebound.Limiter))
		r.Policy.Classify = func(e rebound.Event, v *rebound.Verdict) {
			if body, _ := io.ReadAll(e.Response.Body); string(body) == "THROTTLED" {
				*v = rebound.Verdict{Retry: true, Safe: true, After: sec}
			}
		}
		lost, took := job(t, r, 200, 200)
		equal(t, "lost", lost, 0)
		between(t, "time", took, 39*sec, 60*sec)
	})
}

func TestPermanent429HoldsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		server   step
		classify func(rebound.Event, *rebound.Verdict)
	}{
		"X-Should-Retry": {server: answer(429, append(remaining("0", "60"), "X-Should-Retry", "false")...)},
		"Classify":       {answer(429, "Retry-After", "60"), func(_ rebound.Event, v *rebound.Verdict) { v.Retry = false }},
	} {
		bubble(t, name, func(t *testing.T) {
			r := limited(c.server, new(rebound.Limiter))
			r.Policy.Classify = c.classify
			lost, took := job(t, r, 200, 20)
			equal(t, "lost", lost, 200)
			equal(t, "time", took, 0)
		})
	}
}

func TestCachedCopySaysNothingOfAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, took := job(t, limited(answer(200, append(remaining("0", "3600"), "Age", "7200")...), new(rebound.Limiter)), 5, 1)
		equal(t, "time", took, 0)
	})
}

func TestJobIsSoonBackAtFullSpeedAfterAnIncident(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const incident = 10 * time.Minute
		var sent atomic.Int32
		began := time.Now()
		r := limited(slowly(100*ms, func(req *http.Request) (*http.Response, error) {
			if sent.Add(1)%2 == 0 && time.Since(began) < incident {
				return answer(429)(req)
			}
			return answer(200)(req)
		}), new(rebound.Limiter))
		for time.Since(began) < incident {
			job(t, r, 10, 10)
		}
		lost, took := job(t, r, 6000, 10) // a minute's work
		equal(t, "lost", lost, 0)
		between(t, "time", took, time.Minute, 5*time.Minute)
	})
}

func TestOneItemsRefusalsSayNothingOfItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, took := job(t, limited(slowly(100*ms, func(req *http.Request) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "00") {
				return answer(429, "Retry-After", "1")(req)
			}
			return answer(200)(req)
		}), new(rebound.Limiter)), 3000, 20)
		equal(t, "lost", lost, 30)
		between(t, "time", took, 15*sec, 5*time.Minute)
	})
}

func TestCallThatWasRefusedTwiceIsNotTheNextProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []string
		r := limited(step(func(req *http.Request) (*http.Response, error) {
			if order = append(order, req.URL.Path); req.URL.Path == "/0" {
				return answer(429, "Retry-After", "10")(req)
			}
			return answer(200)(req)
		}), &rebound.Limiter{MaxInFlight: 1})
		together(t, r, 2)()
		equal(t, "the first requests", strings.Join(order[:4], " "), "/0 /0 /1 /0")
	})
}

func TestRefusalsThatTheLimiterProvokedSpendNoAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		policy   rebound.Policy
		accepted int // calls before it
		want     int
	}{
		"the host has accepted others": {accepted: 1, want: 10},
		"it has accepted none":         {want: 5},
		"MaxAttempts is set":           {rebound.Policy{MaxAttempts: 5}, 1, 5},
		"Schedule is set":              {rebound.Policy{Schedule: []time.Duration{sec, sec}}, 1, 3},
	} {
		bubble(t, name, func(t *testing.T) {
			c.policy.Limiter = new(rebound.Limiter)
			job(t, newRig(answer(200), c.policy), c.accepted, 1)
			r := newRig(slowly(ms, answer(503)), c.policy)
			together(t, r, 2)()
			equal(t, "calls that gave up", len(r.giveUps), 2)
			for _, e := range r.giveUps {
				equal(t, "reason", e.Reason, rebound.ReasonAttempts)
				equal(t, "attempts", e.Attempt, c.want)
			}
		})
	}
}

// refusing answers a path with these hints in turn, where "" is a bare 429, and
// accepts everything else.
func refusing(path string, hints ...string) step {
	var mu sync.Mutex
	return slowly(10*ms, func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if req.URL.Path != path || len(hints) == 0 {
			return answer(200)(req)
		}
		hint := hints[0]
		hints = hints[1:]
		return answer(429, "Retry-After", hint)(req)
	})
}

func TestCallThatKeepsBeingRefusedHoldsOthersOnlyWithANewHint(t *testing.T) {
	for name, c := range map[string]struct {
		hints []string
		want  time.Duration
	}{
		"the same again": {[]string{"60", "60", "60", "60"}, 2 * time.Minute},
		"a longer one":   {[]string{"", "", "60"}, time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			r := limited(refusing("/0", c.hints...), &rebound.Limiter{MaxInFlight: 1})
			defer together(t, r, 1)()
			var held time.Duration
			for range 300 {
				held += fetch(r, get(t, mockURL+"1")).want(t, 200).took.Round(time.Minute)
				time.Sleep(sec)
			}
			equal(t, "the time that others were held", held, c.want)
		})
	}
}
