package test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// stream makes so many calls, evenly spaced, and returns how many succeeded.
func stream(t *testing.T, rt http.RoundTripper, url string, calls int, gap time.Duration) int {
	var succeeded atomic.Int32
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() {
			if fetch(rt, get(t, url)).status == 200 {
				succeeded.Add(1)
			}
		})
		time.Sleep(gap)
	}
	wg.Wait()
	return int(succeeded.Load())
}

func TestSlowStartCostsASmallJobLittle(t *testing.T) {
	for _, c := range []struct {
		limiter *rebound.Limiter
		calls   int
		most    time.Duration
	}{
		{new(rebound.Limiter), 8, 200 * ms},
		{new(rebound.Limiter), 150, 1500 * ms},
		{&rebound.Limiter{MaxInFlight: 150}, 150, 200 * ms},
		{&rebound.Limiter{Rate: 1, Burst: 150}, 150, 200 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, took := job(t, limited(slowly(200*ms, answer(200)), c.limiter), c.calls, c.calls)
			between(t, "time", took, 200*ms, c.most)
		})
	}
}

func TestQuickCallsGetPastLongPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, polls := new(rebound.Limiter), play(slowly(time.Hour, answer(200)))
		defer together(t, newRig(polls, rebound.Policy{Limiter: l, AttemptTimeout: rebound.NoLimit}), 25)()
		time.Sleep(20 * sec)
		equal(t, "polls under way", polls.sent(), 25)
		_, took := job(t, limited(slowly(10*ms, answer(200)), l), 100, 1)
		between(t, "the time of 100 quick calls", took, sec, 2*sec)
	})
}

func TestPermitGoesOnlyToACallThatCanUseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, base := rebound.InteractivePolicy(300*ms), play(slowly(40*ms, answer(200)))
		p.Limiter = &rebound.Limiter{Rate: 50}
		succeeded := stream(t, newRig(base, p), mockURL, 3600, sec/60)
		between(t, "calls that succeeded", succeeded, 2950, 3050)
		equal(t, "requests sent", base.sent(), succeeded)
	})
}

func TestQueuedCallsLeaveAnEndpointThatPauses(t *testing.T) {
	for _, budget := range []time.Duration{0, time.Minute} {
		bubble(t, budget.String(), func(t *testing.T) {
			r, f := overRegions(rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: 4}, Budget: budget}, map[string]step{
				"eu": slowly(100*ms, answer(503, "Retry-After", "3600")),
			})
			for _, got := range crowd(t.Context(), r, 20, regions[0]) {
				between(t, "time", got.want(t, 200).took, 100*ms, 200*ms)
			}
			equal(t, "requests to the first", strings.Count(f.called(), "eu"), 4)
		})
	}
}

func TestQueuedCallsChooseAgainWhenTheirHostGoesDown(t *testing.T) {
	bubble(t, "Endpoints", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: 1}}, map[string]step{"eu": slowly(ms, fail(errRefused))})
		for _, got := range crowd(t.Context(), r, 100, regions[0]) {
			got.want(t, 200)
		}
		between(t, "requests to the first", strings.Count(f.called(), "eu"), 8, 15)
	})
	bubble(t, "FailFast", func(t *testing.T) {
		base := play(slowly(ms, fail(errRefused)))
		r := newRig(base, rebound.Policy{Limiter: &rebound.Limiter{Rate: 10}, FailFast: true, MaxAttempts: 1})
		for _, got := range crowd(t.Context(), r, 100, mockURL) {
			between(t, "time", got.took, 0, 2*sec)
		}
		between(t, "requests", base.sent(), 8, 12)
	})
}

func TestResumeHasItsCallsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(step(func(req *http.Request) (*http.Response, error) {
			switch {
			case req.URL.Path != "/file":
				return answer(200)(req)
			case req.Header.Get("Range") != "":
				return response(206, strings.NewReader("x"), "ETag", `"v"`, "Content-Range", "bytes 1-1/2"), nil
			}
			resp := response(200, io.MultiReader(drip(1, 5*sec), iotest.ErrReader(errReset)), "ETag", `"v"`, "Accept-Ranges", "bytes")
			resp.ContentLength = 2
			return resp, nil
		}), &rebound.Limiter{Rate: 1})
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			time.Sleep(sec)
			job(t, r, 600, 600)
		})
		got := fetch(r, get(t, mockURL+"file"))
		got.wantBody(t, "xx")
		between(t, "time", got.took, 5*sec, 8*sec)
	})
}
