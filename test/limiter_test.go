package test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

func limited(base http.RoundTripper, l *rebound.Limiter) *rig {
	return newRig(base, rebound.Policy{Limiter: l, Jitter: noJitter})
}

// once sends a request that is not retried, to let the Limiter hear its answer.
func once(t testing.TB, rt http.RoundTripper, url string) result {
	ctx := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.MaxAttempts = 1 })
	return fetch(rt, request(ctx, http.MethodGet, url, nil))
}

// together starts n calls, each once the one before is blocked, and returns a
// function that waits for their results.
func together(t testing.TB, rt http.RoundTripper, n int) func() []result {
	var wg sync.WaitGroup
	results := make([]result, n)
	for i := range results {
		wg.Go(func() { results[i] = fetch(rt, get(t, mockURL+strconv.Itoa(i))) })
		synctest.Wait()
	}
	return func() []result {
		wg.Wait()
		return results
	}
}

func within(t testing.TB, d time.Duration) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return request(ctx, http.MethodGet, mockURL, nil)
}

func remaining(n, reset string) []string {
	return []string{"X-RateLimit-Remaining", n, "X-RateLimit-Reset", reset}
}

func TestLimiterPausesForHintsThatConcernAllRequests(t *testing.T) {
	for status, want := range map[int]time.Duration{
		429: time.Minute, 503: time.Minute, 403: time.Minute,
		200: 0, 202: 0, 301: 0, 404: 0, 500: 0,
	} {
		bubble(t, strconv.Itoa(status), func(t *testing.T) {
			r := limited(play(answer(status, "Retry-After", "60"), answer(200)), new(rebound.Limiter))
			equal(t, "the first call's time", once(t, r, mockURL).want(t, status).took, 0)
			equal(t, "another host's wait", fetch(r, get(t, "http://other.test/")).want(t, 200).took, 0)
			equal(t, "the next call's wait", fetch(r, get(t, mockURL)).want(t, 200).took, want)
		})
	}
}

func TestLimiterTakesAHintFromClassifyExceptForA403(t *testing.T) {
	for status, want := range map[int]time.Duration{429: time.Minute, 403: 0} {
		bubble(t, strconv.Itoa(status), func(t *testing.T) {
			r := limited(play(answer(status), answer(200)), new(rebound.Limiter))
			r.Policy.Classify = func(_ rebound.Event, v *rebound.Verdict) { v.After = time.Minute }
			once(t, r, mockURL).want(t, status)
			equal(t, "the next call's wait", fetch(r, get(t, mockURL)).want(t, 200).took, want)
		})
	}
}

func TestLimiterPausesFor429sThatKeepComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := play(answer(429))
		r := limited(base, new(rebound.Limiter))
		for start := time.Now(); time.Since(start) < 10*time.Minute && base.sent() < 100; {
			once(t, r, mockURL).want(t, 429)
		}
		between(t, "requests in ten minutes", base.sent(), 20, 35)
	})
}

func TestLimiterSpendsAQuotaAtOnceAndNoMore(t *testing.T) {
	for name, headers := range map[string][]string{
		"pair":       remaining("5", "60"),
		"RateLimit":  {"RateLimit", `"day";r=900;t=3600, "minute";r=5;t=60`},
		"with units": {"x-ratelimit-remaining-requests", "5", "x-ratelimit-reset-requests", "1m", "x-ratelimit-remaining-tokens", "2", "x-ratelimit-reset-tokens", "1h"},
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(answer(200, headers...), slowly(time.Second, answer(200)))
			r := limited(base, new(rebound.Limiter))
			once(t, r, mockURL)
			wait := together(t, r, 8)
			equal(t, "sent at once", base.sent(), 1+5)
			wait()
			equal(t, "the next one's wait", base.gap(1+5), time.Minute)
		})
	}
}

func TestLimiterHoldsForASpentQuotaOfAnyUnit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spent := answer(200, "x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "45s")
		r := limited(play(spent, answer(200)), new(rebound.Limiter))
		equal(t, "the first call's time", once(t, r, mockURL).took, 0)
		equal(t, "the next call's wait", once(t, r, mockURL).took, 45*time.Second)
	})
}

func TestLimiterIsNotFooledByAnOvertakenAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		overtaken := slowly(2*time.Second, answer(200, remaining("1", "58")...))
		r := limited(play(overtaken, slowly(time.Second, answer(200, remaining("0", "59")...)), answer(200)), new(rebound.Limiter))
		together(t, r, 2)()
		equal(t, "the next call's wait", once(t, r, mockURL).took, 58*time.Second)
	})
}

func TestLimiterResumesGraduallyThoughAnswersAreSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := play(answer(429, "Retry-After", "10"), slowly(time.Minute, answer(200)))
		r := limited(base, &rebound.Limiter{MaxInFlight: 200})
		r.Policy.AttemptTimeout = rebound.NoLimit
		once(t, r, mockURL)
		together(t, r, 100)()
		equal(t, "pause", base.gap(1), 10*time.Second)
		for n := 2; n < 100; n++ {
			between(t, "gap", base.gap(n), 1, base.gap(n-1)-1)
		}
		between(t, "time until all had gone", base.times[100].Sub(base.times[1]), time.Second, 10*time.Second)
	})
}

func TestLimiterSendsTheOldestCallFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []string
		server := play(answer(502), answer(200))
		base := step(func(req *http.Request) (*http.Response, error) {
			order = append(order, req.URL.Path)
			return server.RoundTrip(req)
		})
		together(t, limited(base, &rebound.Limiter{Rate: 0.25, MaxInFlight: 1}), 4)()
		if want := []string{"/0", "/0", "/1", "/2", "/3"}; !slices.Equal(order, want) {
			t.Errorf("got %v, want %v", order, want)
		}
	})
}

func TestLimitedRetryTakesNoThrottleToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(slowly(time.Millisecond, answer(429, "Retry-After", "1")), new(rebound.Limiter))
		together(t, r, 200)()
		equal(t, "retries", len(r.retries), 200*4)
		for _, e := range r.giveUps {
			equal(t, "reason", e.Reason, rebound.ReasonAttempts)
		}
	})
}

func TestLimiterKeepsToRateAndBurstForEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &rebound.Limiter{Rate: 4, Burst: 2, Key: func(req *http.Request) string { return req.Header.Get("Token") }}
		one, another := limited(answer(200), l), limited(answer(200), l)
		for i, want := range []time.Duration{0, 0, time.Second / 4, time.Second / 4} {
			url := "http://host" + strconv.Itoa(i) + ".test/"
			equal(t, "wait", fetch([]*rig{one, another}[i%2], get(t, url, "Token", "a")).want(t, 200).took, want)
		}
		equal(t, "another key's wait", fetch(one, get(t, mockURL, "Token", "b")).took, 0)
	})
}

func TestLimiterAdmitsResumesToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cut := func(*http.Request) (*http.Response, error) {
			resp := response(200, io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errReset)), "ETag", `"v"`, "Accept-Ranges", "bytes")
			resp.ContentLength = 4
			return resp, nil
		}
		base := play(cut, answerWith(206, strings.NewReader("cd"), "ETag", `"v"`, "Content-Range", "bytes 2-3/4"))
		fetch(limited(base, &rebound.Limiter{Rate: 0.1, MaxInFlight: 1}), get(t, mockURL)).wantBody(t, "abcd")
		equal(t, "the resume's wait", base.gap(1), 10*time.Second)
	})
}
