package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// timeLimits are the ways to give a call so much time.
var timeLimits = map[string]func(*rebound.Transport, time.Duration, *http.Request) result{
	"Client.Timeout": func(tr *rebound.Transport, d time.Duration, req *http.Request) result {
		return fetch(step((&http.Client{Transport: tr, Timeout: d}).Do), req)
	},
	"a context": withTime,
	"Budget": func(tr *rebound.Transport, d time.Duration, req *http.Request) result {
		return fetch(tr, req.WithContext(rebound.WithPolicy(req.Context(), func(p *rebound.Policy) { p.Budget = d })))
	},
}

func withTime(tr *rebound.Transport, d time.Duration, req *http.Request) result {
	ctx, cancel := context.WithTimeout(req.Context(), d)
	defer cancel()
	return fetch(tr, req.WithContext(ctx))
}

func TestDefaultWaitsFitTheCallsTime(t *testing.T) {
	for name, limited := range timeLimits {
		bubble(t, name, func(t *testing.T) {
			for d, first := range map[time.Duration]time.Duration{220 * ms: 10 * ms, 11 * sec: sec / 2, 22 * sec: sec, time.Minute: sec} {
				base := play(answer(503))
				limited(&rebound.Transport{Base: base, Policy: rebound.Policy{Jitter: noJitter}}, d, get(t, mockURL))
				equal(t, "first and last wait", fmt.Sprint(base.gap(1), base.gap(4)), fmt.Sprint(first, 8*first))
			}
			for range 200 {
				base := play(answer(503))
				limited(&rebound.Transport{Base: base}, 999*ms, get(t, mockURL)).want(t, 503)
				equal(t, "attempts, whatever the jitter", base.sent(), 5)
			}
		})
	}
	bubble(t, "Do", func(t *testing.T) {
		_, err := rebound.Do(t.Context(), rebound.Policy{Budget: 220 * ms, Jitter: noJitter}, func(context.Context) (int, error) { return 0, errReset })
		equal(t, "time", asError(t, err, rebound.ReasonAttempts, 5).Elapsed, 150*ms)
	})
	least, _, _ := rebound.Policy{Budget: sec}.DelayRange(1)
	equal(t, "Delay, which knows of no call", least, sec)
}

func TestWaitsThatWereAskedForDoNotShrink(t *testing.T) {
	for name, c := range map[string]struct {
		p     rebound.Policy
		first step
	}{
		"BaseDelay":   {rebound.Policy{BaseDelay: sec}, answer(503)},
		"Schedule":    {rebound.Policy{Schedule: []time.Duration{sec}}, answer(503)},
		"Retry-After": {rebound.Policy{}, answer(503, "Retry-After", "1")},
	} {
		bubble(t, name, func(t *testing.T) {
			c.p.Jitter = noJitter
			send := func(d time.Duration) result {
				return withTime(&rebound.Transport{Base: play(c.first, answer(200)), Policy: c.p}, d, get(t, mockURL))
			}
			equal(t, "time", send(2*sec).want(t, 200).took, sec)
			equal(t, "time when it does not fit", send(sec/2).want(t, 503).took, 0)
		})
	}
}

func TestReadThatHangsIsRaced(t *testing.T) {
	for name, limited := range timeLimits {
		bubble(t, name, func(t *testing.T) {
			for d, want := range map[time.Duration]time.Duration{1500 * ms: sec, 3 * sec: 1500 * ms, 10 * sec: 5 * sec, 30 * sec: 15 * sec} {
				got := limited(&rebound.Transport{Base: play(hang, answer(200))}, d, get(t, mockURL))
				equal(t, "time", got.want(t, 200).took, want)
			}
		})
	}
	for _, twin := range []step{answer(404), answer(503), hang} {
		synctest.Test(t, func(t *testing.T) {
			base := play(slowly(8*sec, answer(200)), twin)
			equal(t, "a slow answer still counts", withTime(&rebound.Transport{Base: base}, 10*sec, get(t, mockURL)).want(t, 200).took, 8*sec)
			equal(t, "requests", base.sent(), 2)
		})
	}
}

func TestWhatIsLeftToHang(t *testing.T) {
	type call struct {
		method, path string
		headers      []string
		policy       rebound.Policy
		time         time.Duration
	}
	for name, c := range map[string]call{
		"a keyed POST":     {method: "POST", headers: []string{"Idempotency-Key", "k"}},
		"a POST, assumed":  {method: "POST", policy: rebound.Policy{AssumeIdempotent: true}},
		"a PUT":            {method: "PUT"},
		"an upgrade":       {headers: []string{"Upgrade", "websocket"}},
		"one attempt":      {policy: rebound.Policy{MaxAttempts: 1}},
		"a full Limiter":   {policy: rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: 1}}},
		"the off switch":   {policy: rebound.Policy{HedgeAfter: rebound.NoLimit}},
		"AttemptTimeout":   {policy: rebound.Policy{AttemptTimeout: time.Minute}},
		"a second or less": {time: sec},
		"a watch":          {path: "pods?watch=1"},
		"a wait":           {path: "?WaitTimeSeconds=20"},
		"a poll":           {path: "longpoll"},
		"a timeout":        {path: "getUpdates?timeout=9"},
		"Prefer":           {headers: []string{"Prefer", "wait=9"}},
		"events":           {headers: []string{"Accept", "text/event-stream"}},
	} {
		bubble(t, name, func(t *testing.T) {
			if c.time == 0 {
				c.time = 10 * sec
			}
			base := play(hang, answer(200))
			got := withTime(&rebound.Transport{Base: base, Policy: c.policy}, c.time, request(t.Context(), c.method, mockURL+c.path, nil, c.headers...))
			wantIs(t, got.err, context.DeadlineExceeded)
			equal(t, "requests", base.sent(), 1)
		})
	}
	bubble(t, "a call with time for a retry", func(t *testing.T) {
		got := withTime(&rebound.Transport{Base: play(hang, answer(200)), Policy: rebound.Policy{Jitter: noJitter}}, 40*sec, get(t, mockURL))
		equal(t, "time", got.want(t, 200).took, 31*sec)
	})
}

func TestOnlyTimelyAnswersEarnTwins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var twins atomic.Int32
		tr := &rebound.Transport{Base: step(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/slow" {
				return slowly(8*sec, answer(200))(req)
			}
			return answer(200)(req)
		})}
		tr.Policy.OnDone = func(e rebound.Event) { twins.Add(int32(e.Hedges)) }
		calls := func(n int, path string) int32 {
			for range n {
				withTime(tr, 10*sec, get(t, mockURL+path)).want(t, 200)
			}
			return twins.Swap(0)
		}
		equal(t, "twins of a host that is always slow", calls(100, "slow"), 10)
		equal(t, "of answers in time", calls(30, "quick"), 0)
		equal(t, "that those earned", calls(100, "slow"), 3)
	})
}

func TestTwinAtAnotherEndpointIsFreeOnceTheFirstIsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := overRegions(rebound.Policy{}, map[string]step{"eu": hang})
		for range 50 {
			withTime(r.Transport, 10*sec, get(t, regions[0])).want(t, 200)
		}
	})
}

func TestCallDoesNotWaitForATwinThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bodies := make(chan *counted, 2)
		p := rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: 2}}
		log := attemptLog(&p)
		tr := &rebound.Transport{Policy: p, Base: step(func(*http.Request) (*http.Response, error) {
			time.Sleep(6 * sec)
			body := &counted{Reader: strings.NewReader("text")}
			bodies <- body
			return response(200, body), nil
		})}
		got := withTime(tr, 10*sec, get(t, mockURL))
		got.wantBody(t, "text")
		equal(t, "time", got.took, 6*sec+50*ms)
		time.Sleep(time.Minute)
		equal(t, "attempts", fmt.Sprint(*log), "[1h:lost 1:200]")
		equal(t, "closes", fmt.Sprint((<-bodies).closes.Load(), (<-bodies).closes.Load()), "1 1")

		// Both permits are back.
		first, err := tr.RoundTrip(get(t, mockURL))
		equal(t, "error", err, nil)
		equal(t, "time of a second call", fetch(tr, get(t, mockURL)).want(t, 200).took, 6*sec)
		<-bodies
		_, _ = io.Copy(io.Discard, first.Body)
	})
}
