package otelrebound_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rebound/rebound"
)

func wantEvents(t *testing.T, span sdktrace.ReadOnlySpan, want ...string) {
	t.Helper()
	var got []string
	for _, e := range span.Events() {
		got = append(got, fmt.Sprint(e.Time.Sub(span.StartTime()), " ", e.Name, " ", brief(e.Attributes)))
	}
	sameLines(t, "events", got, want)
}

func TestARecoveredCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := instrument(t, &rebound.Transport{Policy: steady(), Base: script(
			answer(503, "Retry-After", "5"), fail(io.ErrUnexpectedEOF), after(time.Second, answer(200)))})
		r.get(api)

		r.wantSpans("rebound GET", "Unset attempts=3 hedges=0 held=0 outcome=recovered status_code=200 waited=7")
		wantEvents(t, r.spans("rebound GET")[0],
			"0s rebound.wait after=5 attempt=1 type=503 wait=5",
			"5s rebound.wait attempt=2 type=eof wait=2")
		r.wantSpans("HTTP GET",
			"Error attempt=1 status_code=503 type=503",
			"Error attempt=2 resend_count=1 type=eof",
			"Unset attempt=3 resend_count=2 status_code=200")
		r.wantMetric("rebound.calls", "outcome=recovered 1")
		r.wantMetric("rebound.attempts", "kind=first type=503 1", "kind=retry 1", "kind=retry type=eof 1")
		r.wantMetric("rebound.call.attempts", "3")
		r.wantMetric("rebound.call.retries", "2")
		r.wantMetric("rebound.call.hedges", "0")
		r.wantMetric("rebound.call.duration", "outcome=recovered 8")
		r.wantMetric("rebound.call.waited", "7")
		r.wantMetric("rebound.call.held", "0")
	})
}

func TestEachAttemptCarriesItsOwnSpanBeneathTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []string
		next := script(answer(503), answer(200))
		r := instrument(t, &rebound.Transport{Base: base(func(req *http.Request) (*http.Response, error) {
			seen = append(seen, fmt.Sprint(req.Header.Values("Traceparent"), trace.SpanContextFromContext(req.Context()).SpanID()))
			return next(req)
		})})
		ctx, parent := r.tracers.Tracer("test").Start(t.Context(), "parent")
		req := request(ctx, http.MethodGet, api)
		req.Header.Set("Traceparent", "stale")
		_, err := fetch(r, req)
		must(t, err)
		parent.End()

		call := r.spans("rebound GET")[0]
		equal(t, "the call's parent", call.Parent().SpanID(), parent.SpanContext().SpanID())
		equal(t, "the call's kind", call.SpanKind(), trace.SpanKindInternal)
		var want []string
		for _, span := range r.spans("HTTP GET") {
			equal(t, "an attempt's parent", span.Parent().SpanID(), call.SpanContext().SpanID())
			equal(t, "its kind", span.SpanKind(), trace.SpanKindClient)
			equal(t, "its scope", span.InstrumentationScope().Name, "go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp")
			id := span.SpanContext()
			want = append(want, fmt.Sprintf("[00-%s-%s-01] %[2]s", id.TraceID(), id.SpanID()))
		}
		sameLines(t, "what Base saw", seen, want)
		equal(t, "the caller's header", req.Header.Get("Traceparent"), "stale")
	})
}

func TestEveryWayOutIsCounted(t *testing.T) {
	for name, tc := range map[string]struct {
		base        base
		method      string
		policy      rebound.Policy
		cancelAfter time.Duration
		calls, span string
	}{
		"success": {base: answer(200), calls: "outcome=success 1",
			span: "Unset attempts=1 hedges=0 held=0 outcome=success status_code=200 waited=0"},
		"not found": {base: answer(404), calls: "outcome=failure reason=permanent 1",
			span: "Error attempts=1 hedges=0 held=0 outcome=failure reason=permanent status_code=404 type=404 waited=0"},
		"out of attempts": {base: answer(503), policy: steady(), calls: "outcome=failure reason=attempts 1",
			span: "Error attempts=5 hedges=0 held=0 outcome=failure reason=attempts status_code=503 type=503 waited=15"},
		"out of time": {base: hang, policy: rebound.Policy{Budget: time.Second}, calls: "outcome=failure reason=budget 1",
			span: "Error attempts=1 hedges=0 held=0 outcome=failure reason=budget type=timeout waited=0"},
		"unsafe": {base: answer(502), method: "POST", calls: "outcome=failure reason=unsafe 1",
			span: "Error attempts=1 hedges=0 held=0 maybe_applied=true outcome=failure reason=unsafe status_code=502 type=502 waited=0"},
		"invalid": {base: hang, policy: rebound.Policy{MaxAttempts: -1}, calls: "outcome=failure reason=permanent 1",
			span: "Error attempts=0 hedges=0 held=0 outcome=failure reason=permanent type=_OTHER waited=0"},
		"no answer and no error": {base: fail(nil), calls: "outcome=failure reason=permanent 1",
			span: "Error attempts=1 hedges=0 held=0 outcome=failure reason=permanent type=_OTHER waited=0"},
		"cancelled": {base: hang, cancelAfter: time.Second, calls: "outcome=failure reason=canceled 1",
			span: "Unset attempts=1 hedges=0 held=0 outcome=failure reason=canceled waited=0"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := instrument(t, &rebound.Transport{Base: tc.base, Policy: tc.policy})
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				if tc.cancelAfter > 0 {
					time.AfterFunc(tc.cancelAfter, func() { cancel(errors.New("the user left")) })
				}
				req := request(ctx, tc.method, api)
				_, _ = fetch(r, req)
				r.wantMetric("rebound.calls", tc.calls)
				r.wantSpans("rebound "+req.Method, tc.span)
				if tc.cancelAfter > 0 {
					r.wantSpans("HTTP GET", "Unset attempt=1 canceled=true")
				}
			})
		})
	}
}

func TestErrorsAreToldByTheirClass(t *testing.T) {
	for want, b := range map[string]base{
		"timeout":                    hang,
		"dns":                        fail(&net.OpError{Op: "dial", Err: &net.DNSError{IsTimeout: true}}),
		syscall.ECONNREFUSED.Error(): fail(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}),
		"certificate":                fail(&tls.CertificateVerificationError{Err: errors.New("expired")}),
		"eof":                        fail(fmt.Errorf("reading: %w", io.EOF)),
		"_OTHER":                     fail(errors.New("anything")),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := instrument(t, &rebound.Transport{Base: b, Policy: rebound.Policy{MaxAttempts: 1}})
			_, _ = fetch(r, request(t.Context(), http.MethodGet, api))
			r.wantSpans("HTTP GET", "Error attempt=1 type="+want)
			r.wantMetric("rebound.attempts", "kind=first type="+want+" 1")
		})
	}
}

func TestTimeAtTheLimiterIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := instrument(t, &rebound.Transport{
			Base:   after(time.Second, answer(200)),
			Policy: rebound.Policy{Limiter: &rebound.Limiter{Rate: 0.25}},
		})
		r.get(api)
		r.get(api)
		_, _ = fetch(r, request(rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.Budget = time.Second }), "GET", api))

		calls := r.spans("rebound GET")
		wantEvents(t, calls[0])
		wantEvents(t, calls[1], "3s rebound.hold held=3")
		r.wantMetric("rebound.call.held", "3")
		r.wantMetric("rebound.call.retries", "0")
		r.wantMetric("rebound.calls", "outcome=failure reason=limited 1", "outcome=success 2")
	})
}

func TestAHedgeThatWinsLeavesNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := instrument(t, &rebound.Transport{
			Base:   script(hang, after(time.Second, answer(200))),
			Policy: rebound.Policy{HedgeAfter: time.Second},
		})
		r.get(api)
		r.wantSpans("rebound GET", "Unset attempts=2 hedges=1 held=0 outcome=success status_code=200 waited=0")
		r.wantSpans("HTTP GET", "Unset attempt=1 canceled=true", "Unset attempt=1 resend_count=1 status_code=200")
		r.wantMetric("rebound.attempts", "kind=first type=canceled 1", "kind=hedge 1")
		r.wantMetric("rebound.call.hedges", "1")
		r.wantMetric("rebound.call.retries", "0")
	})
}

func TestAFailoverNamesItsEndpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := instrument(t, &rebound.Transport{
			Base:   script(answer(503), answer(200)),
			Policy: rebound.Policy{Endpoints: []string{api, "https://spare.test:8443/v1"}},
		})
		r.get(api)
		r.wantMetric("rebound.attempts", "endpoint=api.test kind=first type=503 1", "endpoint=spare.test:8443 kind=retry 1")
		equal(t, "the second attempt's URL", attr(r.spans("HTTP GET")[1], "url.full"), "https://spare.test:8443")
		for _, s := range r.series()["rebound.attempts"] {
			address, _ := s.labels.Value("server.address")
			equal(t, "server.address", address.AsString(), "api.test")
		}
	})
}

func TestAResumeIsAnAttemptOfACallThatHasEnded(t *testing.T) {
	const text = "the first half, and the second"
	server := listen(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if req.Header.Get("Range") != "" {
			http.ServeContent(w, req, "", time.Time{}, strings.NewReader(text))
			return
		}
		w.Header().Set("Accept-Ranges", "bytes")
		w.Header().Set("Content-Length", fmt.Sprint(len(text)))
		fmt.Fprint(w, text[:len(text)/2])
	})
	r := instrument(t, &rebound.Transport{Base: server.Client().Transport, Policy: rebound.Policy{BaseDelay: time.Millisecond}})
	equal(t, "body", r.get(server.URL), text)

	r.wantMetric("rebound.calls", "outcome=success 1")
	r.wantMetric("rebound.attempts", "kind=first 1", "kind=resume 1")
	r.wantSpans("HTTP GET", "Unset attempt=1 status_code=200", "Unset attempt=2 resend_count=1 resuming=true status_code=206")
	equal(t, "the resume's parent", r.spans("HTTP GET")[1].Parent().SpanID(), r.spans("rebound GET")[0].SpanContext().SpanID())
}

func TestCountsStayConsistentUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 300
		steps := []base{answer(200), after(time.Second, answer(200)), answer(503), after(time.Second, answer(502)), hang, answer(200), fail(io.EOF)}
		var sent atomic.Int64
		r := instrument(t, &rebound.Transport{
			Policy: rebound.Policy{HedgeAfter: time.Second, Endpoints: []string{api, "https://spare.test"}},
			Base: base(func(req *http.Request) (*http.Response, error) {
				return steps[int(sent.Add(1))%len(steps)](req)
			}),
		})
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() { _, _ = fetch(r, request(t.Context(), http.MethodGet, api)) })
			time.Sleep(250 * time.Millisecond)
		}
		wg.Wait()

		total := map[string]int{}
		for name, all := range r.series() {
			for _, s := range all {
				total[name] += int(s.total)
			}
		}
		attempts := int(sent.Load())
		equal(t, "calls", total["rebound.calls"], calls)
		equal(t, "their spans", len(r.spans("rebound GET")), calls)
		equal(t, "attempts", total["rebound.attempts"], attempts)
		equal(t, "their spans", len(r.spans("HTTP GET")), attempts)
		equal(t, "attempts by call", total["rebound.call.attempts"], attempts)
		equal(t, "calls, retries and hedges", calls+total["rebound.call.retries"]+total["rebound.call.hedges"], attempts)
		equal(t, "there were hedges", total["rebound.call.hedges"] > 0, true)
	})
}
