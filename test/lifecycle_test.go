package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

func TestHooksMayReadTrailers(t *testing.T) {
	s := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Sum")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "busy")
		w.Header().Set("Sum", "1")
	})
	// Under the race detector, this fails if a hook can overlap the read-off.
	dump := func(e rebound.Event) {
		if _, err := httputil.DumpResponse(e.Response, false); err != nil {
			t.Error(err)
		}
	}
	p := quick()
	p.OnRetry, p.OnGiveUp = dump, dump
	fetch(&rebound.Transport{Base: pool(t), Policy: p}, get(t, s.URL)).wantBody(t, "busy")

	// A call can also give up after the read-off has begun.
	req := request(t.Context(), "PUT", s.URL, strings.NewReader("data"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, errFlaky }
	fetch(&rebound.Transport{Base: pool(t), Policy: p}, req).wantBody(t, "busy")
}

func TestSlowGetBodyDoesNotOutlastTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := &counted{Reader: strings.NewReader("data")}
		req := request(t.Context(), "PUT", mockURL, strings.NewReader("data"))
		req.GetBody = func() (io.ReadCloser, error) {
			time.Sleep(time.Minute)
			return late, nil
		}
		base := play(answer(503))
		r := newRig(base, rebound.Policy{Budget: 5 * time.Second})
		equal(t, "time", fetch(r, req).want(t, 503).took, 5*time.Second)
		r.wantGiveUp(t, rebound.ReasonBudget)
		time.Sleep(time.Hour)
		equal(t, "attempts", base.sent(), 1)
		equal(t, "closes of the late body", late.closes.Load(), 1)
	})
}

// recovered returns what f panics with.
func recovered(f func()) (value string) {
	defer func() { value = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestPanicLeaksNothing(t *testing.T) {
	boom := func(rebound.Event) { panic("boom") }
	for name, sabotage := range map[string]func(*rebound.Policy, *http.Request){
		"Classify": func(p *rebound.Policy, _ *http.Request) {
			p.Classify = func(e rebound.Event, _ *rebound.Verdict) { boom(e) }
		},
		"OnRetry":   func(p *rebound.Policy, _ *http.Request) { p.OnRetry = boom },
		"OnGiveUp":  func(p *rebound.Policy, _ *http.Request) { p.OnGiveUp = boom },
		"OnAttempt": func(p *rebound.Policy, _ *http.Request) { p.OnAttempt = boom },
		"OnDone":    func(p *rebound.Policy, _ *http.Request) { p.OnDone = boom },
		"GetBody": func(_ *rebound.Policy, req *http.Request) {
			req.GetBody = func() (io.ReadCloser, error) { panic("boom") }
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var contexts []context.Context
			var bodies []*counted
			tr := &rebound.Transport{Base: step(func(req *http.Request) (*http.Response, error) {
				contexts, bodies = append(contexts, req.Context()), append(bodies, &counted{Reader: stalled(req.Context())})
				return response(503, bodies[len(bodies)-1]), nil
			})}
			sent := &counted{Reader: strings.NewReader("data")}
			req := request(t.Context(), "PUT", mockURL, sent)
			sabotage(&tr.Policy, req)
			equal(t, "panic", recovered(func() { fetch(tr, req) }), "boom")
			synctest.Wait()
			for i := range bodies {
				equal(t, "the attempt's context", contexts[i].Err(), context.Canceled)
				equal(t, "closes of the response", bodies[i].closes.Load(), 1)
			}
			equal(t, "closes of the request", sent.closes.Load(), 1)
		})
	}
}

func TestPanicInAnEditOfThePolicyClosesTheBody(t *testing.T) {
	boom := func(*rebound.Policy) { panic("boom") }
	for ctx, tr := range map[context.Context]*rebound.Transport{
		t.Context():                           {Base: answer(200), PolicyFor: func(_ *http.Request, p *rebound.Policy) { boom(p) }},
		rebound.WithPolicy(t.Context(), boom): {Base: answer(200)},
	} {
		sent := &counted{Reader: strings.NewReader("data")}
		equal(t, "panic", recovered(func() { fetch(tr, request(ctx, "PUT", mockURL, sent)) }), "boom")
		equal(t, "closes", sent.closes.Load(), 1)
	}
}

func TestFailedResponseIsClosedDuringTheWaitIfItIsSmall(t *testing.T) {
	for size, closes := range map[int]int32{64 << 10: 1, 100 << 10: 0} {
		synctest.Test(t, func(t *testing.T) {
			body := &counted{Reader: io.LimitReader(endless, int64(size))}
			time.AfterFunc(time.Second/2, func() {
				if got := body.closes.Load(); got != closes {
					t.Errorf("a body of %d bytes: closed %d times during the wait, want %d", size, got, closes)
				}
			})
			fetch(newRig(play(answerWith(503, body), answer(200)), rebound.Policy{}), get(t, mockURL)).want(t, 200)
			equal(t, "closes", body.closes.Load(), 1)
		})
	}
}

func TestDoRetriesAnotherCallsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cause error
		_, _ = rebound.Do(t.Context(), rebound.Policy{Budget: time.Second}, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			cause = context.Cause(ctx)
			return 0, cause
		})
		_, err := rebound.Do(t.Context(), rebound.Policy{Budget: time.Hour}, failing(cause))
		wantError(t, err, rebound.ReasonAttempts, 5)
	})
}

// From Go 1.27 its connection would otherwise stay until the caller closed it, and a
// caller that cancels need not.
func TestBodyThatFailsIsClosedAtOnce(t *testing.T) {
	body := &counted{Reader: iotest.ErrReader(io.ErrUnexpectedEOF)}
	client := &rebound.Transport{Base: step(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: -1, Body: body}, nil
	})}
	resp, err := client.RoundTrip(post(t, "http://api.test"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.ReadAll(resp.Body)
	equal(t, "the body's error", errors.Is(err, io.ErrUnexpectedEOF), true)
	equal(t, "closes", body.closes.Load(), 1)
	resp.Body.Close()
	equal(t, "closes, after the caller's", body.closes.Load(), 1)
}
