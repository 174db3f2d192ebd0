package test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

func TestAttemptTimeout(t *testing.T) {
	bubble(t, "a hang is retried", func(t *testing.T) {
		r := newRig(play(hang, answer(200)), rebound.Policy{Jitter: noJitter})
		equal(t, "time", fetch(r, get(t, mockURL)).want(t, 200).took, 31*time.Second)
		wantTimeout(t, r.retries[0].Err, "AttemptTimeout")
	})
	bubble(t, "the last one is the error's", func(t *testing.T) {
		got := fetch(newRig(step(hang), rebound.Policy{AttemptTimeout: time.Second}), get(t, mockURL))
		wantError(t, got.err, rebound.ReasonAttempts, 5)
		wantTimeout(t, got.err, "AttemptTimeout of 1s")
	})
	bubble(t, "a long one raises the default budget", func(t *testing.T) {
		r := newRig(play(hang, slowly(4*time.Minute, answer(200))), rebound.Policy{AttemptTimeout: 5 * time.Minute})
		fetch(r, get(t, mockURL)).want(t, 200)
	})
	bubble(t, "WithPolicy lifts it", func(t *testing.T) {
		ctx := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.AttemptTimeout = rebound.NoLimit })
		r := newRig(play(answer(503), slowly(1000*time.Hour, answer(200))), rebound.Policy{AttemptTimeout: time.Second})
		fetch(r, request(ctx, "GET", mockURL, nil)).want(t, 200)
	})
	bubble(t, "a response that comes too late is closed", func(t *testing.T) {
		body := &counted{Reader: endless}
		fetch(newRig(play(func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Minute)
			return response(200, body), nil
		}, answer(201)), rebound.Policy{}), get(t, mockURL)).want(t, 201)
		equal(t, "closes", body.closes.Load(), 1)
	})
}

func TestBudget(t *testing.T) {
	bubble(t, "cuts an attempt, and mentions the failure before", func(t *testing.T) {
		r := newRig(play(fail(errRefused), hang), rebound.Policy{Budget: 10 * time.Second})
		got := fetch(r, get(t, mockURL))
		wantError(t, got.err, rebound.ReasonBudget, 2)
		wantTimeout(t, got.err, "Budget of 10s")
		wantIs(t, got.err, syscall.ECONNREFUSED)
		equal(t, "time", got.took, 10*time.Second)
		r.wantGiveUp(t, rebound.ReasonBudget)
	})
	bubble(t, "is two minutes by default", func(t *testing.T) {
		got := fetch(newRig(step(hang), rebound.Policy{Jitter: noJitter}), get(t, mockURL))
		wantError(t, got.err, rebound.ReasonBudget, 4)
		equal(t, "time", got.took, 2*time.Minute)
	})
	bubble(t, "ends unlimited attempts", func(t *testing.T) {
		r := newRig(answer(503), rebound.Policy{MaxAttempts: rebound.UnlimitedAttempts})
		between(t, "time", fetch(r, get(t, mockURL)).want(t, 503).took, 105*time.Second, 2*time.Minute)
		r.wantGiveUp(t, rebound.ReasonBudget)
	})
	bubble(t, "by default covers every wait of a long policy", func(t *testing.T) {
		r := newRig(answer(503), rebound.Policy{MaxAttempts: 1500, Jitter: noJitter})
		r.DisableThrottle = true
		fetch(r, get(t, mockURL))
		r.wantGiveUp(t, rebound.ReasonAttempts)
	})
}

func TestUploadProgress(t *testing.T) {
	bubble(t, "is free without a Budget", func(t *testing.T) {
		req := request(t.Context(), "PUT", mockURL, drip(300, time.Second))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(drip(300, time.Second)), nil }
		r := newRig(play(answer(503), answer(200)), rebound.Policy{Jitter: noJitter})
		equal(t, "time", fetch(r, req).want(t, 200).took, 601*time.Second)
	})
	bubble(t, "counts for a large body in memory too", func(t *testing.T) {
		r := newRig(step(func(req *http.Request) (*http.Response, error) {
			for range 300 {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, req.Body, 1<<10)
			}
			return answer(200)(req)
		}), rebound.Policy{MaxAttempts: 1})
		fetch(r, request(t.Context(), "PUT", mockURL, strings.NewReader(content(300<<10, 1)))).want(t, 200)
	})
	bubble(t, "does not extend a Budget that was set", func(t *testing.T) {
		got := fetch(newRig(answer(200), rebound.Policy{Budget: time.Minute}), request(t.Context(), "PUT", mockURL, drip(300, 7*time.Second)))
		wantError(t, got.err, rebound.ReasonBudget, 1)
		equal(t, "time", got.took, time.Minute)
		time.Sleep(time.Minute) // for the body's last Read
	})
}

func TestUploadThatSitsInBuffers(t *testing.T) {
	// The body is taken at once, and the server needs 42s to read it.
	buffered := func(next step) step {
		return func(req *http.Request) (*http.Response, error) {
			_, _ = io.Copy(io.Discard, req.Body)
			return slowly(42*time.Second, next)(req)
		}
	}
	upload := func(t *testing.T, size int, p rebound.Policy, steps ...step) result {
		return fetch(newRig(play(steps...), p), request(t.Context(), "POST", mockURL, strings.NewReader(content(size, 1))))
	}
	bubble(t, "is allowed for, free of the budget", func(t *testing.T) {
		busy := buffered(answer(429))
		upload(t, 1<<20, rebound.Policy{}, busy, busy, busy, buffered(answer(200))).want(t, 200)
	})
	bubble(t, "but not by a limit that was set", func(t *testing.T) {
		wantTimeout(t, upload(t, 1<<20, rebound.Policy{AttemptTimeout: 30 * time.Second}, buffered(answer(200))).err, "AttemptTimeout")
		wantTimeout(t, upload(t, 1<<20, rebound.Policy{Budget: 40 * time.Second}, buffered(answer(200))).err, "Budget")
	})
	bubble(t, "up to 4 MiB", func(t *testing.T) {
		equal(t, "time", upload(t, 6<<20, rebound.Policy{}, buffered(hang)).took, (30+256)*time.Second)
	})
}

func TestEndlessRetriesDoNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := play(slowly(time.Microsecond, answer(503)))
		p := rebound.Policy{MaxAttempts: rebound.UnlimitedAttempts, Schedule: []time.Duration{0}, Budget: time.Second}
		fetch(&rebound.Transport{Base: base, Policy: p, DisableThrottle: true}, get(t, mockURL))
		between(t, "requests in a second", base.sent(), 90, 115)
	})
}

func TestStallTimeout(t *testing.T) {
	bubble(t, "lets steady chunks run past every other limit", func(t *testing.T) {
		r := newRig(answerWith(200, drip(100, 59*time.Second)), rebound.Policy{Budget: time.Second})
		fetch(r, get(t, mockURL)).wantBody(t, strings.Repeat("x", 100))
	})
	bubble(t, "does not count the time between Reads", func(t *testing.T) {
		resp, err := newRig(answer(200), rebound.Policy{DisableResume: true}).RoundTrip(get(t, mockURL))
		equal(t, "error", err, nil)
		defer resp.Body.Close()
		for range len("OK") {
			time.Sleep(time.Hour)
			_, err := io.ReadFull(resp.Body, make([]byte, 1))
			equal(t, "error", err, nil)
		}
	})
	for _, limit := range []time.Duration{time.Second, time.Hour} {
		bubble(t, "fails a Read after "+limit.String()+", even of a body that ignores its context", func(t *testing.T) {
			body, _ := io.Pipe()
			got := fetch(newRig(answerWith(200, body), rebound.Policy{StallTimeout: limit}), get(t, mockURL))
			wantTimeout(t, got.err, "StallTimeout")
			equal(t, "time", got.took, limit)
		})
	}
}

func TestAttemptsContextEndsWithItsBody(t *testing.T) {
	for name, finish := range map[string]func(io.ReadCloser){
		"read":   func(body io.ReadCloser) { _, _ = io.Copy(io.Discard, body) },
		"closed": func(body io.ReadCloser) { body.Close() },
	} {
		var ctx context.Context
		resp, err := newRig(step(func(req *http.Request) (*http.Response, error) {
			ctx = req.Context()
			return answer(200)(req)
		}), quick()).RoundTrip(get(t, mockURL))
		equal(t, "error", err, nil)
		equal(t, "before it is "+name, ctx.Err(), nil)
		finish(resp.Body)
		equal(t, "after it is "+name, ctx.Err(), context.Canceled)
	}
}

func TestLateBodyReadsWhole(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		data := content(1<<20, 1)
		s := serve(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			time.Sleep(50 * time.Millisecond)
			_, _ = io.WriteString(w, data)
		})
		fetch(newRig(s.Client().Transport, rebound.Policy{DisableResume: true}), get(t, s.URL)).wantBody(t, data)
	})
}

func TestHangOnASocketIsRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		var count atomic.Int32
		s := serve(inTurn(&count, neverReply, reply(200)))
		p := quick()
		p.AttemptTimeout, p.MaxAttempts = 200*time.Millisecond, 20
		r := newRig(s.Client().Transport, p)
		fetch(r, get(t, s.URL)).want(t, 200)
		wantTimeout(t, r.retries[0].Err, "AttemptTimeout")
	})
}

func TestBlockedRequestBodyDoesNotOutlastTheBudget(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(neverReply)
		body := &counted{Reader: stalled(t.Context())} // ignores Close
		r := newRig(s.Client().Transport, rebound.Policy{Budget: 100 * time.Millisecond})
		wantError(t, fetch(r, request(t.Context(), "PUT", s.URL, body)).err, rebound.ReasonBudget, 1)
	})
}

func TestUpgradeOutlivesEveryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			readRequest(far)
			_, _ = io.WriteString(far, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(far, far)
		}()
		base := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
		r := newRig(base, rebound.Policy{Classify: func(e rebound.Event, _ *rebound.Verdict) { _, _ = io.ReadAll(e.Response.Body) }})
		resp, err := r.RoundTrip(get(t, mockURL, "Connection", "Upgrade", "Upgrade", "echo"))
		equal(t, "error", err, nil)
		conn := resp.Body.(io.ReadWriteCloser)
		defer conn.Close()
		time.AfterFunc(time.Hour, func() { _, _ = io.WriteString(conn, "ping") })
		echo, err := io.ReadAll(io.LimitReader(conn, 4))
		result{body: string(echo), err: err}.wantBody(t, "ping")
	})
}
