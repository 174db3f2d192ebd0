package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/rebound/rebound"
)

var _ net.Error = (*rebound.Error)(nil)

func TestZeroTransportHidesABlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: &rebound.Transport{}}
		httpmock.Activate(t) // after the client was made: the default is looked up on each call
		up := time.Now().Add(2 * time.Second)
		httpmock.RegisterResponder(http.MethodGet, mockURL, func(*http.Request) (*http.Response, error) {
			if time.Now().Before(up) {
				return nil, errRefused
			}
			return httpmock.NewStringResponse(http.StatusOK, "back"), nil
		})
		fetch(step(client.Do), get(t, mockURL)).wantBody(t, "back")
	})
}

func TestTransportAsItsOwnBase(t *testing.T) {
	defer func(old http.RoundTripper) { http.DefaultTransport = old }(http.DefaultTransport)
	http.DefaultTransport = &rebound.Transport{}
	wantText(t, fetch(http.DefaultTransport, get(t, mockURL)).err, "its own Base")
	http.DefaultClient.CloseIdleConnections() // returns
}

func TestWaitsFollowTheWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := play(answer(503))
		r := newRig(base, rebound.Policy{})
		fetch(r, get(t, mockURL)).want(t, 503)
		equal(t, "attempts", base.sent(), 5)
		for i, e := range r.retries {
			equal(t, "Event.Attempt", e.Attempt, i+1)
			equal(t, "Event.Elapsed", e.Elapsed, base.times[i].Sub(base.times[0]))
			equal(t, "Event.Wait", e.Wait, base.gap(i+1))
			between(t, "wait", e.Wait, time.Second<<i, 2*time.Second<<i)
		}
		equal(t, "retries", len(r.retries), 4)
		r.wantGiveUp(t, rebound.ReasonAttempts)
	})
}

func TestGivingUp(t *testing.T) {
	bubble(t, "returns the last response, readable", func(t *testing.T) {
		const explanation = `{"error":"down for maintenance"}`
		r := newRig(step(func(*http.Request) (*http.Response, error) {
			return response(503, strings.NewReader(explanation)), nil
		}), rebound.Policy{})
		fetch(r, get(t, mockURL)).want(t, 503).wantBody(t, explanation)
	})
	bubble(t, "without a response says what failed and what would help", func(t *testing.T) {
		got := fetch(newRig(fail(errRefused), rebound.Policy{Jitter: noJitter}), get(t, mockURL))
		e := asError(t, got.err, rebound.ReasonAttempts, 5)
		equal(t, "text", e.Error(), "rebound: gave up after 5 attempts in 15s: "+errRefused.Error()+" (raise MaxAttempts to try for longer)")
		equal(t, "Timeout", e.Timeout(), false)
		equal(t, "Temporary", e.Temporary(), false)
	})
	bubble(t, "refused until the deadline keeps the cause", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		got := fetch(newRig(fail(errRefused), rebound.Policy{BaseDelay: sec, Jitter: noJitter}), request(ctx, "GET", mockURL, nil))
		wantError(t, got.err, rebound.ReasonDeadline, 3)
		wantIs(t, got.err, syscall.ECONNREFUSED)
	})
	bubble(t, "a wait past the deadline returns the response now", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r := newRig(answer(503), rebound.Policy{BaseDelay: 5 * time.Second})
		equal(t, "time", fetch(r, request(ctx, "GET", mockURL, nil)).want(t, 503).took, 0)
		r.wantGiveUp(t, rebound.ReasonDeadline)
	})
	bubble(t, "a wait is drawn from the part of its window that fits", func(t *testing.T) {
		for range 50 {
			r := newRig(play(answer(503), answer(200)), rebound.Policy{BaseDelay: sec, Budget: 1100 * time.Millisecond})
			between(t, "time", fetch(r, get(t, mockURL)).want(t, 200).took, time.Second, 1100*time.Millisecond)
		}
	})
	bubble(t, "a slow hook does not start a wait that no longer fits", func(t *testing.T) {
		tr := &rebound.Transport{Base: answer(503), Policy: rebound.Policy{
			BaseDelay: sec, Budget: 5 * time.Second, OnRetry: func(rebound.Event) { time.Sleep(4500 * time.Millisecond) },
		}}
		got := fetch(tr, get(t, mockURL)).want(t, 503)
		got.wantBody(t, "Service Unavailable")
		equal(t, "time", got.took, 4500*time.Millisecond)
	})
}

func TestCallersContextEnds(t *testing.T) {
	why := errors.New("shutting down")
	for name, steps := range map[string][]step{
		"during a wait":     {answer(503, "Retry-After", "10")},
		"during an attempt": {answer(503), hang},
	} {
		bubble(t, "cancelled "+name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(50*time.Millisecond, func() { cancel(why) })
			base := play(steps...)
			r := newRig(base, quick())
			got := fetch(r, request(ctx, "GET", mockURL, nil))
			wantIs(t, got.err, context.Canceled, why)
			wantText(t, got.err, "503")
			equal(t, "time", got.took, 50*time.Millisecond)
			time.Sleep(time.Hour)
			equal(t, "attempts", base.sent(), len(steps))
			equal(t, "give-ups", len(r.giveUps), 0)
		})
	}
	bubble(t, "cancelled after a timeout is no timeout", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(30500*time.Millisecond, cancel)
		got := fetch(newRig(step(hang), rebound.Policy{}), request(ctx, "GET", mockURL, nil))
		wantIs(t, got.err, context.Canceled)
		wantText(t, got.err, "AttemptTimeout")
		equal(t, "matches DeadlineExceeded", errors.Is(got.err, context.DeadlineExceeded), false)
	})
	bubble(t, "deadline during an attempt", func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 5*time.Second, why)
		defer cancel()
		r := newRig(play(fail(errRefused), hang), rebound.Policy{})
		got := fetch(r, request(ctx, "GET", mockURL, nil))
		wantError(t, got.err, rebound.ReasonDeadline, 2)
		wantTimeout(t, got.err, "deadline")
		wantIs(t, got.err, why, syscall.ECONNREFUSED)
		r.wantGiveUp(t, rebound.ReasonDeadline)
	})
	bubble(t, "deadline with a cause, before the call", func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 0, why)
		defer cancel()
		got := fetch(step((&http.Client{Transport: newRig(answer(200), quick())}).Do), request(ctx, "GET", mockURL, nil))
		wantTimeout(t, got.err, why.Error())
	})
	bubble(t, "before the call", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		base, body := play(answer(200)), &counted{Reader: endless}
		equal(t, "error", fetch(newRig(base, quick()), request(ctx, "PUT", mockURL, body)).err, context.Canceled)
		equal(t, "attempts", base.sent(), 0)
		equal(t, "closes", body.closes.Load(), 1)
	})
	bubble(t, "Request.Cancel during a wait", func(t *testing.T) {
		req, cancel := get(t, mockURL), make(chan struct{})
		req.Cancel = cancel //nolint:staticcheck // http.Client still sets it
		time.AfterFunc(50*time.Millisecond, func() { close(cancel) })
		got := fetch(newRig(answer(503), rebound.Policy{}), req)
		wantIs(t, got.err, context.Canceled)
		equal(t, "time", got.took, 50*time.Millisecond)
	})
}

func TestClientTimeout(t *testing.T) {
	// Client.Timeout ends a request in two ways at once, and either may win.
	racy := func(req *http.Request) (*http.Response, error) {
		<-req.Cancel //nolint:staticcheck // see above
		return nil, errors.New("net/http: request canceled")
	}
	for name, base := range map[string]step{"by context": hang, "by Request.Cancel": racy} {
		bubble(t, "during an attempt, "+name, func(t *testing.T) {
			client := &http.Client{Transport: newRig(base, rebound.Policy{}), Timeout: 3 * time.Second}
			got := fetch(step(client.Do), get(t, mockURL))
			wantTimeout(t, got.err, "deadline")
			equal(t, "time", got.took, 3*time.Second)
		})
	}
	bubble(t, "between attempts", func(t *testing.T) {
		base := play(answer(503))
		client := &http.Client{Timeout: 3 * time.Second, Transport: &rebound.Transport{
			Base: base, Policy: rebound.Policy{OnRetry: func(e rebound.Event) { <-e.Request.Context().Done() }},
		}}
		got := fetch(step(client.Do), get(t, mockURL))
		wantTimeout(t, got.err, "503")
		equal(t, "time", got.took, 3*time.Second)
		equal(t, "attempts", base.sent(), 1)
	})
}

func TestCallersRequestIsUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := request(t.Context(), "POST", mockURL, &counted{Reader: strings.NewReader("data")}, "X-Name", "value")
		before := *req
		before.Header = req.Header.Clone()
		var numbers []int
		resp, err := newRig(step(func(sent *http.Request) (*http.Response, error) {
			numbers = append(numbers, rebound.Attempt(sent.Context()))
			equal(t, "GetBody was added", sent.GetBody != nil, false)
			return answer(503)(sent)
		}), rebound.Policy{MaxAttempts: 3}).RoundTrip(req)
		equal(t, "error", err, nil)
		defer resp.Body.Close()
		equal(t, "Response.Request", resp.Request, req)
		equal(t, "unchanged", reflect.DeepEqual(&before, req), true)
		equal(t, "attempt numbers", fmt.Sprint(numbers), "[1 2 3]")
		equal(t, "Attempt outside", rebound.Attempt(req.Context()), 0)
	})
}

func TestSloppyBase(t *testing.T) {
	give := func(resp *http.Response, err error) *rig {
		return newRig(step(func(*http.Request) (*http.Response, error) { return resp, err }), quick())
	}
	wantText(t, fetch(give(nil, nil), get(t, mockURL)).err, "neither a response nor an error")
	wantText(t, fetch(give(&http.Response{StatusCode: http.StatusOK, ContentLength: 5}, nil), get(t, mockURL)).err, "no body")
	fetch(give(&http.Response{StatusCode: http.StatusOK}, nil), get(t, mockURL)).wantBody(t, "")
	fetch(give(&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("no length"))}, nil), get(t, mockURL)).wantBody(t, "no length")
	wantText(t, fetch(give(nil, nil), &http.Request{}).err, "nil Request.URL")

	body, both := &counted{Reader: endless}, errors.New("with a response")
	equal(t, "error", fetch(give(response(200, body), both), get(t, mockURL)).err, both)
	equal(t, "closes", body.closes.Load(), 1)
}

func TestRedirectIsLeftToTheClient(t *testing.T) {
	var count atomic.Int32
	s := serve(t, false, inTurn(&count, reply(503), http.RedirectHandler("/next", http.StatusFound).ServeHTTP))
	client := rebound.NewClient(quick())
	defer client.CloseIdleConnections()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	fetch(step(client.Do), get(t, s.URL)).want(t, 302)
	equal(t, "requests", count.Load(), 2)
}

type idleCloser struct {
	step
	calls int
}

func (c *idleCloser) CloseIdleConnections() { c.calls++ }

func TestCloseIdleConnectionsReachesBase(t *testing.T) {
	base := new(idleCloser)
	(&http.Client{Transport: &rebound.Transport{Base: base}}).CloseIdleConnections()
	equal(t, "calls", base.calls, 1)
}

func TestNewClientHasItsOwnPool(t *testing.T) {
	a, b := rebound.NewClient(rebound.Policy{MaxAttempts: 7}), rebound.NewClient(rebound.Policy{})
	first, second := a.Transport.(*rebound.Transport), b.Transport.(*rebound.Transport)
	equal(t, "MaxAttempts", first.Policy.MaxAttempts, 7)
	equal(t, "Client.Timeout", a.Timeout, 0)
	equal(t, "shared pool", first.Base == second.Base || first.Base == http.DefaultTransport, false)
}
