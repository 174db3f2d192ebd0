package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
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

func says(status int, text string) step {
	return func(req *http.Request) (*http.Response, error) {
		body := strings.NewReader(text)
		return response(status, readerFunc(func(p []byte) (int, error) {
			n, err := body.Read(p)
			return n, cmp.Or(req.Context().Err(), err)
		})), nil
	}
}

// attemptLog makes p note each attempt as "1:200", or "1h:lost" for a hedge that lost.
func attemptLog(p *rebound.Policy) *[]string {
	log := new([]string)
	p.OnAttempt = func(e rebound.Event) {
		name, came := strconv.Itoa(e.Attempt), "error"
		if e.Hedged {
			name += "h"
		}
		if e.Response != nil {
			came = strconv.Itoa(e.Response.StatusCode)
		} else if errors.Is(e.Err, context.Canceled) {
			came = "lost"
		}
		*log = append(*log, name+":"+came)
	}
	return log
}

func TestWhoWinsARace(t *testing.T) {
	for name, c := range map[string]struct {
		first, hedge step
		body         string
		took         time.Duration
		attempts     string
	}{
		"in time":                {slowly(99*ms, says(200, "first")), nil, "first", 99 * ms, "[1:200]"},
		"the hedge":              {hang, slowly(10*ms, says(200, "hedge")), "hedge", 110 * ms, "[1:lost 1h:200]"},
		"the first":              {slowly(150*ms, says(200, "first")), hang, "first", 150 * ms, "[1h:lost 1:200]"},
		"the first, with a 404":  {slowly(150*ms, says(404, "first")), hang, "first", 150 * ms, "[1h:lost 1:404]"},
		"not a hedge's 404":      {slowly(sec, says(200, "first")), says(404, "hedge"), "first", sec, "[1h:404 1:200]"},
		"not a hedge's failure":  {slowly(sec, says(200, "first")), fail(errReset), "first", sec, "[1h:error 1:200]"},
		"a failure waits":        {slowly(150*ms, answer(503)), slowly(sec, says(200, "hedge")), "hedge", 1100 * ms, "[1:503 1h:200]"},
		"both fail, and a retry": {slowly(150*ms, answer(503)), slowly(100*ms, answer(404)), "retry", 1200 * ms, "[1h:404 1:503 2:200]"},
		"the hedge's hint holds": {slowly(150*ms, answer(503)), answer(429, "Retry-After", "9"), "retry", 9100 * ms, "[1h:429 1:503 2:200]"},
	} {
		bubble(t, name, func(t *testing.T) {
			p := rebound.Policy{HedgeAfter: 100 * ms, MaxAttempts: 2, Jitter: noJitter}
			log := attemptLog(&p)
			got := fetch(newRig(play(c.first, c.hedge, says(200, "retry")), p), get(t, mockURL))
			got.wantBody(t, c.body)
			equal(t, "time", got.took, c.took)
			equal(t, "attempts", fmt.Sprint(*log), c.attempts)
		})
	}
}

func TestWhatIsHedged(t *testing.T) {
	data := func() io.Reader { return strings.NewReader("data") }
	for name, c := range map[string]struct {
		method     string
		body       func() io.Reader
		headers    []string
		idempotent bool
		want       bool
	}{
		"HEAD":                {method: "HEAD", want: true},
		"QUERY with a body":   {method: "QUERY", body: data, want: true},
		"POST, if idempotent": {method: "POST", body: data, idempotent: true, want: true},
		"POST with a key":     {method: "POST", headers: []string{"Idempotency-Key", "k"}},
		"PUT":                 {method: "PUT", body: data},
		"DELETE":              {method: "DELETE"},
		"a conditional write": {method: "PUT", headers: []string{"If-Match", `"1"`}, idempotent: true},
		"an upgrade":          {method: "GET", headers: []string{"Upgrade", "websocket"}},
		"a streamed body":     {method: "QUERY", body: func() io.Reader { return &counted{Reader: data()} }},
	} {
		bubble(t, name, func(t *testing.T) {
			var body io.Reader
			if c.body != nil {
				body = c.body()
			}
			base := play(func(req *http.Request) (*http.Response, error) {
				if req.Body != nil {
					if sent, _ := io.ReadAll(req.Body); string(sent) != "data" {
						t.Errorf("an attempt sent %q", sent)
					}
				}
				return slowly(sec, answer(200))(req)
			})
			r := newRig(base, rebound.Policy{HedgeAfter: 10 * ms, AssumeIdempotent: c.idempotent})
			fetch(r, request(t.Context(), c.method, mockURL, body, c.headers...)).want(t, 200)
			equal(t, "hedged", base.sent() == 2, c.want)
		})
	}
}

func TestHedge(t *testing.T) {
	bubble(t, "goes to another endpoint, whose body resumes there", func(t *testing.T) {
		broken := answerWith(200, io.MultiReader(strings.NewReader("first "), iotest.ErrReader(errReset)))
		r, f := overRegions(rebound.Policy{HedgeAfter: 10 * ms}, map[string]step{"eu": hang, "us": play(broken, says(200, "first second")).RoundTrip})
		fetch(r, get(t, "https://eu.test/v1")).wantBody(t, "first second")
		equal(t, "order", f.called(), "eu us us")
	})
	bubble(t, "waits a second, or half the time left, until it knows the latency", func(t *testing.T) {
		for budget, want := range map[time.Duration]time.Duration{0: sec, 300 * ms: 150 * ms} {
			equal(t, "time", fetch(newRig(play(hang, answer(200)), rebound.Policy{Hedge: true, Budget: budget}), get(t, mockURL)).want(t, 200).took, want)
		}
		r := newRig(play(append(slices.Repeat([]step{slowly(20*ms, answer(200))}, 20), hang, answer(200))...), rebound.Policy{Hedge: true})
		failOn(t, r, 20, "")
		equal(t, "time once it is known", fetch(r, get(t, mockURL)).want(t, 200).took, 23*ms)
	})
	bubble(t, "is not sent if the Limiter would hold it", func(t *testing.T) {
		for _, l := range []*rebound.Limiter{{MaxInFlight: 1}, {Rate: 0.5}} {
			base := play(slowly(sec, answer(200)))
			equal(t, "time", fetch(newRig(base, rebound.Policy{HedgeAfter: ms, Limiter: l}), get(t, mockURL)).want(t, 200).took, sec)
			equal(t, "requests", base.sent(), 1)
		}
	})
	bubble(t, "costs no credit unless it is sent", func(t *testing.T) {
		base := play(slowly(sec, answer(200)))
		r := newRig(base, rebound.Policy{HedgeAfter: ms})
		one := &rebound.Limiter{MaxInFlight: 1}
		held := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.Limiter = one })
		for range 11 {
			fetch(r, request(held, "GET", mockURL, nil)).want(t, 200)
		}
		for range 5 {
			fetch(r, get(t, mockURL)).want(t, 200)
		}
		equal(t, "requests", base.sent(), 11+2*5)
	})
	bubble(t, "does not look at trailers that the body's feeder may be setting", func(t *testing.T) {
		body, w := io.Pipe()
		req := request(t.Context(), "PUT", mockURL, body)
		req.Trailer = http.Header{"Sum": nil}
		first := func(*http.Request) (*http.Response, error) {
			time.AfterFunc(sec, func() { // as the retry begins, which fails under the race detector
				req.Trailer.Set("Sum", "42")
				w.Close()
			})
			return nil, errReset
		}
		fetch(newRig(play(first, answer(200)), rebound.Policy{Hedge: true, Jitter: noJitter}), req).want(t, 200)
	})
	bubble(t, "is not sent while tokens are short", func(t *testing.T) {
		base := play(append(slices.Repeat([]step{answer(429)}, 20), slowly(sec, answer(200)))...)
		r := newRig(base, rebound.Policy{HedgeAfter: 100 * ms, MaxAttempts: 2, MaxDelay: time.Minute, BaseDelay: 10 * sec, Jitter: noJitter})
		var wg sync.WaitGroup
		wg.Go(func() { crowd(t.Context(), r, 20, mockURL) })
		synctest.Wait()
		fetch(r, get(t, mockURL)).want(t, 200)
		equal(t, "requests", base.sent(), 21)
		wg.Wait()
	})
	bubble(t, "does not call the caller's trace", func(t *testing.T) {
		traces := make(chan bool, 2)
		note := func(next step) step {
			return func(req *http.Request) (*http.Response, error) {
				traces <- httptrace.ContextClientTrace(req.Context()) != nil
				return next(req)
			}
		}
		ctx := httptrace.WithClientTrace(t.Context(), new(httptrace.ClientTrace))
		fetch(newRig(play(note(hang), note(answer(200))), rebound.Policy{HedgeAfter: ms}), request(ctx, "GET", mockURL, nil))
		equal(t, "attempts with a trace", fmt.Sprint(<-traces, <-traces), "true false")
	})
	bubble(t, "of a write may have been applied, which matters if the call fails", func(t *testing.T) {
		for status, want := range map[int]bool{200: false, 409: true} {
			var done rebound.Event
			p := rebound.Policy{HedgeAfter: ms, AssumeIdempotent: true, OnDone: func(e rebound.Event) { done = e }}
			fetch(newRig(play(slowly(sec, answer(status)), traced(true, hang)), p), request(t.Context(), "POST", mockURL, nil)).want(t, status)
			equal(t, "MaybeApplied", done.MaybeApplied, want)
		}
	})
	bubble(t, "ends with the call", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		wantIs(t, fetch(newRig(step(hang), rebound.Policy{HedgeAfter: ms}), request(ctx, "GET", mockURL, nil)).err, context.Canceled)
		wantError(t, fetch(newRig(step(hang), rebound.Policy{HedgeAfter: ms, Budget: sec}), get(t, mockURL)).err, rebound.ReasonBudget, 1)
	})
}

func TestPanicInARaceReachesTheCaller(t *testing.T) {
	boom := func(*http.Request) (*http.Response, error) { panic("boom") }
	for name, c := range map[string]struct {
		first, hedge step
		classify     bool
	}{
		"Base, for the hedge":     {first: hang, hedge: boom},
		"Base, for the first":     {first: slowly(sec, boom), hedge: hang},
		"Classify, for the hedge": {first: hang, hedge: answer(200), classify: true},
		"Classify, for the first": {first: slowly(sec, answer(200)), hedge: hang, classify: true},
	} {
		bubble(t, name, func(t *testing.T) {
			p := rebound.Policy{HedgeAfter: ms, Limiter: &rebound.Limiter{MaxInFlight: 2}}
			if c.classify {
				p.Classify = func(rebound.Event, *rebound.Verdict) { panic("boom") }
			}
			// The bubble fails if an attempt is left hanging.
			ctx := context.WithoutCancel(t.Context())
			equal(t, "panic", recovered(func() { fetch(newRig(play(c.first, c.hedge), p), request(ctx, "GET", mockURL, nil)) }), "boom")
			for _, got := range crowd(ctx, newRig(slowly(sec, answer(200)), rebound.Policy{Limiter: p.Limiter}), 2, mockURL) {
				equal(t, "time, with both permits free", got.took, sec)
			}
		})
	}
}
