package exchange

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/wire"
)

const sec = time.Second

type base func(*http.Request) (*http.Response, error)

func (f base) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func answer(body io.ReadCloser) base {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

// A rig is an Exchange with an AttemptTimeout of 10s and a StallTimeout of 5s.
type rig struct {
	Exchange
	body        replay.Body
	late, ended atomic.Bool
}

func (r *rig) Late() { r.late.Store(true) }
func (r *rig) End()  { r.ended.Store(true) }

func open(ctx context.Context, method string, within time.Duration, hedge bool) *rig {
	config := &Config{AttemptTimeout: budget.Limit{Duration: 10 * sec}, StallTimeout: budget.Limit{Duration: 5 * sec}, Conns: new(wire.Conns)}
	b := budget.New(ctx, nil, &budget.Limit{Duration: within})
	req, _ := http.NewRequestWithContext(ctx, method, "http://api.test/", nil)
	r := new(rig)
	r.Open(config, &b, 3, hedge)
	r.Prepare(req)
	r.WhenOver(r)
	return r
}

func (r *rig) send(b base) Result { return r.Send(b, &r.body, time.Now()) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestTheFirstLimitEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for within, took := range map[time.Duration]time.Duration{time.Minute: 10 * sec, 4 * sec: 4 * sec} {
			r := open(t.Context(), "GET", within, false)
			r.WhenLate(sec, r)
			got := r.send(hang)
			equal(t, "time", got.Took, took)
			equal(t, "timed out", got.TimedOut && errors.Is(got.Err, context.DeadlineExceeded), true)
			equal(t, "over budget", got.OverBudget, within == took)
			equal(t, "late, and ended", r.late.Load() && r.ended.Load(), true)
		}
	})
}

func TestItLastsAsLongAsItsBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t.Context(), "GET", sec, false)
		r.WhenLate(sec/2, r)
		resp := r.send(answer(io.NopCloser(strings.NewReader("text")))).Response
		time.Sleep(time.Hour)
		equal(t, "late", r.late.Load(), false)
		equal(t, "over before it is read", r.ended.Load() || r.Context().Err() != nil, false)
		text, _ := io.ReadAll(resp.Body)
		equal(t, "body", string(text), "text")
		equal(t, "over after it is read", r.ended.Load() && r.Context().Err() != nil, true)
	})
}

func TestStallEndsABodyThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, _ := io.Pipe()
		r := open(t.Context(), "GET", time.Minute, false)
		got := r.send(answer(body))
		_, err := io.ReadAll(got.Response.Body)
		equal(t, "error", errors.Is(err, &r.config().StallTimeout), true)
		equal(t, "time", time.Since(got.Began), 5*sec)
	})
}

func TestLookingAheadTakesNothingFromTheCaller(t *testing.T) {
	r := open(t.Context(), "GET", time.Minute, false)
	resp := r.send(answer(io.NopCloser(strings.NewReader("some text")))).Response
	start, _ := io.ReadAll(io.LimitReader(r.Preview(), 4))
	equal(t, "preview", string(start), "some")
	start, all := r.Peek(2)
	equal(t, "peek", string(start), "so")
	equal(t, "all of it", all, true)
	text, _ := io.ReadAll(resp.Body)
	equal(t, "body", string(text), "some text")
}

func TestOnlyATraceProvesAWriteUnprocessed(t *testing.T) {
	for hooks := range 3 {
		got := open(t.Context(), "POST", time.Minute, false).send(func(req *http.Request) (*http.Response, error) {
			trace := httptrace.ContextClientTrace(req.Context())
			if hooks > 0 {
				trace.GetConn("api.test:80")
			}
			if hooks > 1 {
				trace.GotConn(httptrace.GotConnInfo{})
			}
			return nil, io.EOF
		})
		equal(t, "unprocessed", got.Unprocessed, hooks == 1)
	}
}

// HTTP/2 reports the headers as written after it has sent them, so a quick server can come first.
func TestContinueBeforeTheEndOfTheHeadersIsNoAnswer(t *testing.T) {
	r := open(t.Context(), "PUT", time.Minute, false)
	r.req.Header.Set("Expect", "100-continue")
	got := r.send(func(req *http.Request) (*http.Response, error) {
		trace := httptrace.ContextClientTrace(req.Context())
		trace.WroteHeaderField(":method", nil)
		trace.GotFirstResponseByte()
		trace.Got100Continue()
		trace.WroteHeaders()
		trace.GotConn(httptrace.GotConnInfo{})
		return answer(http.NoBody)(req)
	})
	equal(t, "repeated", got.Repeated, true)
}

// Base may make several requests, say for a token, and never call GotConn.
func TestWritingHeadersEndsEachTimeToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t.Context(), "GET", time.Minute, false)
		r.ConnectWithin(sec)
		got := r.send(func(req *http.Request) (*http.Response, error) {
			trace := httptrace.ContextClientTrace(req.Context())
			for range 2 {
				trace.GetConn("api.test:80")
				trace.WroteHeaderField("Host", nil)
				if trace.WroteHeaders != nil {
					trace.WroteHeaders()
				}
				time.Sleep(2 * sec)
			}
			return answer(http.NoBody)(req)
		})
		equal(t, "error", got.Err, nil)
	})
}

func TestWhatBaseFindsInItsContext(t *testing.T) {
	ctx := httptrace.WithClientTrace(context.WithValue(t.Context(), HiddenKey{}, 1), new(httptrace.ClientTrace))
	for _, hedge := range []bool{false, true} {
		r := open(ctx, "GET", sec, hedge)
		equal(t, "number", r.Context().Value(NumberKey{}), 3)
		equal(t, "hidden value", r.Context().Value(HiddenKey{}), nil)
		equal(t, "the caller's trace", httptrace.ContextClientTrace(r.Context()) != nil, !hedge)
		r.Discard()
	}
}

func TestAnswerThatClientWouldRefuseIsAnError(t *testing.T) {
	for want, resp := range map[string]*http.Response{"neither": nil, "no body": {ContentLength: 5}} {
		got := open(t.Context(), "GET", time.Minute, false).send(func(*http.Request) (*http.Response, error) { return resp, nil })
		equal(t, want, got.Response == nil && strings.Contains(got.Err.Error(), want), true)
	}
}
