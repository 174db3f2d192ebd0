package test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// retried reports whether req is sent again after first.
func retried(p rebound.Policy, req *http.Request, first step) bool {
	base := play(first, answer(200))
	fetch(newRig(base, p), req)
	return base.sent() > 1
}

func TestWhichStatusesAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		extra := rebound.Policy{ExtraStatuses: []int{500}}
		always := rebound.Policy{Classify: func(_ rebound.Event, v *rebound.Verdict) { v.Retry = true }}
		for status := 200; status < 600; status++ {
			name, builtIn := fmt.Sprint(status), slices.Contains([]int{429, 502, 503, 504}, status)
			equal(t, name, retried(quick(), get(t, mockURL), answer(status)), builtIn)
			equal(t, name+" with an extra", retried(extra, get(t, mockURL), answer(status)), builtIn || status == 500)
			equal(t, name+" by Classify", retried(always, get(t, mockURL), answer(status)), !slices.Contains([]int{400, 401, 403, 404}, status))
			equal(t, name+" to a POST", retried(extra, request(t.Context(), "POST", mockURL, nil), answer(status)), status == 429 || status == 503)
			equal(t, name+" forbidden", retried(extra, get(t, mockURL), answer(status, "X-Should-Retry", "false")), false)
			equal(t, name+" forbidden by Stripe", retried(extra, get(t, mockURL), answer(status, "Stripe-Should-Retry", "False")), false)
			equal(t, name+" invited", retried(quick(), get(t, mockURL), answer(status, "X-Should-Retry", "true")), builtIn)
		}
	})
}

func TestWhichRequestsAreSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for method, safe := range map[string]bool{
			"": true, "GET": true, "HEAD": true, "OPTIONS": true, "TRACE": true, "PUT": true, "DELETE": true, "QUERY": true,
			"PROPFIND": true, "REPORT": true, "SEARCH": true,
			"POST": false, "PATCH": false, "CONNECT": false, "LOCK": false, "MOVE": false,
		} {
			req := get(t, mockURL)
			req.Method = method
			equal(t, method+" after a reset", retried(quick(), req, traced(true, fail(errReset))), safe)
			equal(t, method+" after a timeout", retried(quick(), req, traced(true, hang)), safe)
			equal(t, method+" refused after a send", retried(quick(), req, traced(true, fail(errRefused))), safe)
			equal(t, method+" refused without a trace", retried(quick(), req, fail(errRefused)), safe)
			equal(t, method+" that never left", retried(quick(), req, traced(false, hang)), true)
			equal(t, method+" assumed idempotent", retried(rebound.Policy{AssumeIdempotent: true}, req, answer(502)), true)
		}
		for _, c := range []struct {
			header http.Header
			safe   bool
		}{
			{http.Header{"Idempotency-Key": {"k"}}, true},
			{http.Header{"X-Idempotency-Key": {"k"}}, true},
			{http.Header{"idempotency-key": {"k"}}, true},
			{http.Header{"Idempotency-Key": nil}, true},
			{http.Header{"Idempotency-Key": {""}}, false},
			{http.Header{"Idempotency": {"k"}}, false},
		} {
			req := request(t.Context(), "POST", mockURL, nil)
			req.Header = c.header
			equal(t, fmt.Sprint("POST with ", c.header), retried(quick(), req, answer(504)), c.safe)
		}
	})
}

func TestWhichAnswersMakeAWriteSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, safe := range map[int]bool{408: false, 421: true, 425: true, 500: false, 529: true} {
			name, p := fmt.Sprint(status), rebound.Policy{ExtraStatuses: []int{status}}
			invited := answer(status, "X-Should-Retry", "true")
			equal(t, name, retried(p, post(t, mockURL), answer(status)), safe)
			equal(t, name+" invited", retried(p, post(t, mockURL), invited), true)
			equal(t, name+" not opted in", retried(quick(), post(t, mockURL), invited), false)
		}
		equal(t, "502 invited", retried(quick(), post(t, mockURL), answer(502, "X-Should-Retry", "True")), true)
	})
}

func TestUnsafeResponseGoesBack(t *testing.T) {
	r := newRig(answer(502), quick())
	fetch(r, request(t.Context(), "POST", mockURL, nil)).want(t, 502).wantBody(t, "Bad Gateway")
	r.wantGiveUp(t, rebound.ReasonUnsafe)
}

func TestWindowsErrnosAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, errno := range []syscall.Errno{64, 1225, 10053, 10054, 10060, 10061} {
			err := &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("wsarecv", errno)}
			equal(t, fmt.Sprint("errno ", int(errno)), retried(quick(), get(t, mockURL), fail(err)), true)
		}
	})
}

func TestUnknownErrorIsReturnedAsItIs(t *testing.T) {
	for _, err := range []error{
		errors.New(`oauth2: "invalid_grant" "Token has been expired or revoked."`),
		&net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.EACCES)},
		fmt.Errorf("token: %w", &rebound.Error{Reason: rebound.ReasonAttempts, Err: errRefused}),
		rebound.Permanent(errReset),
	} {
		r := newRig(fail(err), quick())
		equal(t, "error", fetch(r, get(t, mockURL)).err, err)
		equal(t, "hooks called", len(r.retries)+len(r.giveUps), 0)
	}
}

func TestClassify(t *testing.T) {
	bubble(t, "sees the built-in verdict on each attempt", func(t *testing.T) {
		var seen []rebound.Verdict
		r := newRig(play(answer(503), traced(false, fail(errRefused)), answer(201, "Retry-After", "7")), rebound.Policy{
			Classify: func(_ rebound.Event, v *rebound.Verdict) { seen = append(seen, *v) },
		})
		fetch(r, request(t.Context(), "POST", mockURL, nil)).want(t, 201)
		equal(t, "verdicts", fmt.Sprint(seen), "[{true true 0s} {true true 0s} {false false 7s}]")
	})
	bubble(t, "can stop, refuse and delay a retry", func(t *testing.T) {
		edit := func(f func(*rebound.Verdict)) rebound.Policy {
			return rebound.Policy{MaxAttempts: 2, Classify: func(_ rebound.Event, v *rebound.Verdict) { f(v) }}
		}
		equal(t, "not Retry", retried(edit(func(v *rebound.Verdict) { v.Retry = false }), get(t, mockURL), answer(503)), false)
		equal(t, "not Safe", retried(edit(func(v *rebound.Verdict) { v.Safe = false }), get(t, mockURL), answer(503)), false)
		got := fetch(newRig(answer(503), edit(func(v *rebound.Verdict) { v.After = time.Minute })), get(t, mockURL))
		between(t, "wait", got.took, time.Minute, 61*time.Second)
	})
	for _, size := range []int{0, 10, 64 << 10, 200 << 10} {
		bubble(t, fmt.Sprint("reads the start of ", size, " bytes, and the caller gets them all"), func(t *testing.T) {
			data := content(size, 1)
			r := newRig(answerWith(200, strings.NewReader(data)), rebound.Policy{
				Classify: func(e rebound.Event, _ *rebound.Verdict) {
					start, err := io.ReadAll(e.Response.Body)
					result{body: string(start), err: err}.wantBody(t, data[:min(size, 64<<10)])
					e.Response.Body.Close()
					e.Response.Body = http.NoBody
				},
			})
			fetch(r, get(t, mockURL)).wantBody(t, data)
		})
	}
	bubble(t, "cannot be held past the budget by a slow body", func(t *testing.T) {
		body, w := io.Pipe()
		defer w.Close()
		r := newRig(answerWith(503, body), rebound.Policy{
			Budget:   5 * time.Second,
			Classify: func(e rebound.Event, _ *rebound.Verdict) { _, _ = io.ReadAll(e.Response.Body) },
		})
		got := fetch(r, get(t, mockURL))
		wantTimeout(t, got.err, "Budget")
		equal(t, "time", got.took, 5*time.Second)
	})
}
