package otelrebound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/otelrebound"
	"github.com/rebound/rebound/test/cluster"
	"github.com/rebound/rebound/test/h2"
)

func TestTheUsersHooksRunWhereverTheyWereSet(t *testing.T) {
	for _, place := range []string{"Policy", "PolicyFor", "WithPolicy"} {
		synctest.Test(t, func(t *testing.T) {
			var heard []string
			set := func(p *rebound.Policy) {
				hook := func(name string) func(rebound.Event) {
					return func(rebound.Event) { heard = append(heard, name) }
				}
				*p = rebound.Policy{MaxAttempts: 2, OnAttempt: hook("attempt"), OnRetry: hook("retry"), OnGiveUp: hook("give up"), OnDone: hook("done")}
			}
			retries, req := &rebound.Transport{Base: answer(503)}, request(t.Context(), http.MethodGet, api)
			switch place {
			case "Policy":
				set(&retries.Policy)
			case "PolicyFor":
				retries.PolicyFor = func(got *http.Request, p *rebound.Policy) {
					equal(t, "PolicyFor's request", got, req)
					set(p)
				}
			case "WithPolicy":
				req = req.WithContext(rebound.WithPolicy(t.Context(), set))
			}
			r := instrument(t, retries)
			_, err := fetch(r, req)
			must(t, err)
			sameLines(t, place, heard, []string{"attempt", "retry", "attempt", "give up", "done"})
			r.wantMetric("rebound.calls", "outcome=failure reason=attempts 1")
			r.wantMetric("rebound.attempts", "kind=first type=503 1", "kind=retry type=503 1")
		})
	}
}

func TestTheUsersTransportIsLeftAlone(t *testing.T) {
	retries := &rebound.Transport{Base: answer(200)}
	r := instrument(t, retries)
	r.get(api)
	_, err := fetch(retries, request(t.Context(), http.MethodGet, api))
	must(t, err)
	equal(t, "spans", len(r.recorder.Started()), 2)
	r.wantMetric("rebound.calls", "outcome=success 1")
}

func TestDisableThrottleIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := instrument(t, &rebound.Transport{Base: answer(503), DisableThrottle: true, Policy: rebound.Policy{BaseDelay: 1}})
		for range 50 {
			r.get(api)
		}
		r.wantMetric("rebound.calls", "outcome=failure reason=attempts 50")
		r.wantMetric("rebound.call.held", "0")
	})
}

func TestRequestsMadeWithinACallAreNotItsAttempts(t *testing.T) {
	const tokens = "https://tokens.test/"
	plain := &rebound.Transport{Base: answer(200)}
	side := func(ctx context.Context, rt http.RoundTripper) {
		_, err := fetch(rt, request(ctx, http.MethodPost, tokens))
		must(t, err)
	}
	var r *rig
	r = instrument(t, &rebound.Transport{
		PolicyFor: func(req *http.Request, p *rebound.Policy) {
			side(req.Context(), plain)
			p.OnAttempt = func(e rebound.Event) { side(e.Request.Context(), plain) }
		},
		Base: base(func(req *http.Request) (*http.Response, error) {
			if req.URL.String() != tokens {
				side(req.Context(), plain)
				side(req.Context(), r) // a call of its own
			}
			return answer(200)(req)
		}),
	})
	r.get(api)

	r.wantMetric("rebound.calls", "outcome=success 1", "outcome=success 1")
	r.wantMetric("rebound.attempts", "kind=first 1", "kind=first 1")
	r.wantSpans("HTTP GET", "Unset attempt=1 status_code=200")
	r.wantSpans("HTTP POST", "Unset attempt=1 status_code=200")
	equal(t, "the inner call's parent", r.spans("rebound POST")[0].Parent().SpanID(), r.spans("HTTP GET")[0].SpanContext().SpanID())
}

type pool struct {
	base
	closed int
}

func (p *pool) CloseIdleConnections() { p.closed++ }

func setDefaultTransport(t *testing.T, rt http.RoundTripper) {
	old := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = old })
	http.DefaultTransport = rt
}

func TestCloseIdleConnectionsReachesBase(t *testing.T) {
	p := new(pool)
	client := http.Client{Transport: otelrebound.NewTransport(&rebound.Transport{Base: p})}
	client.CloseIdleConnections()
	equal(t, "closings", p.closed, 1)
}

func TestANilBaseIsLookedUpOnEachCall(t *testing.T) {
	setDefaultTransport(t, fail(errors.New("it was looked up too early")))
	for _, retries := range []*rebound.Transport{nil, {}} {
		client := http.Client{Transport: otelrebound.NewTransport(retries)}
		for _, status := range []int{200, 404} {
			p := &pool{base: answer(status)}
			setDefaultTransport(t, p)
			resp, err := client.Get("http://127.0.0.1/")
			must(t, err)
			equal(t, "status", resp.StatusCode, status)
			client.CloseIdleConnections()
			equal(t, "closings", p.closed, 1)
		}
	}
}

func TestAWriteWhoseStreamIsResetGoesOnce(t *testing.T) {
	var sends atomic.Int32
	base := &http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := cluster.Pipe()
		t.Cleanup(func() { server.Close() })
		c := h2.Conn{Conn: server}
		go c.Serve(h2.Headers, func(stream uint32, _ []byte) {
			sends.Add(1)
			c.RefuseWhileClosing(stream)
		})
		return client, nil
	}}
	base.Protocols.SetUnencryptedHTTP2(true)
	setDefaultTransport(t, base)
	for _, retries := range []*rebound.Transport{nil, {Base: base}} {
		client := http.Client{Transport: otelrebound.NewTransport(retries)}
		for _, body := range []string{"", "order"} {
			_, err := client.Post("http://127.0.0.1/", "", strings.NewReader(body))
			gaveUp := new(rebound.Error)
			equal(t, "MaybeApplied", errors.As(err, &gaveUp) && gaveUp.MaybeApplied, true)
			equal(t, "sends", sends.Swap(0), 1)
		}
	}
}

func TestATransportThatIsItsOwnBaseIsRefused(t *testing.T) {
	client := http.Client{Transport: otelrebound.NewTransport(nil)}
	setDefaultTransport(t, client.Transport)
	body, w := io.Pipe()
	if _, err := client.Post("http://127.0.0.1/", "", body); !strings.Contains(fmt.Sprint(err), "its own Base") {
		t.Errorf("got error %v, want one about Base", err)
	}
	_, err := w.Write([]byte("x"))
	equal(t, "writing to the body", err, io.ErrClosedPipe)
	client.CloseIdleConnections()
}

func TestRequestsAndAnswersPassUnchanged(t *testing.T) {
	server := listen(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		fmt.Fprintln(w, req.Method, req.Host, req.URL, req.Header.Get("Authorization"), req.ContentLength, string(body))
	})
	req, err := http.NewRequest("PURGE", server.URL+"/a%2Fb?c=d", strings.NewReader("body"))
	must(t, err)
	req.Host = "other.test"
	req.Header.Set("Authorization", "token")
	resp, err := instrument(t, &rebound.Transport{Base: server.Client().Transport}).RoundTrip(req)
	must(t, err)
	defer resp.Body.Close()
	echo, err := io.ReadAll(resp.Body)
	must(t, err)
	equal(t, "echo", string(echo), "PURGE other.test /a%2Fb?c=d token 4 body\n")
	equal(t, "resp.Request", resp.Request, req)

	broken := errors.New("broken")
	_, err = fetch(instrument(t, &rebound.Transport{Base: fail(broken)}), request(t.Context(), http.MethodGet, api))
	equal(t, "error", err, broken)
}

func TestBareRequestsDoNotPanic(t *testing.T) {
	r := instrument(t, &rebound.Transport{Base: answer(200)})
	_, err := fetch(r, &http.Request{URL: request(t.Context(), "", api).URL})
	must(t, err)
	if _, err := fetch(r, &http.Request{}); !strings.Contains(fmt.Sprint(err), "nil Request.URL") {
		t.Errorf("got error %v, want one about the URL", err)
	}
	equal(t, "calls", len(r.spans("rebound GET")), 2)
}

func TestAnUpgradedBodyCanBeWrittenTo(t *testing.T) {
	server := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, rw, int64(len("ping")))
	})
	r := instrument(t, &rebound.Transport{Base: server.Client().Transport})
	req := request(t.Context(), http.MethodGet, server.URL)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := r.RoundTrip(req)
	must(t, err)
	defer resp.Body.Close()
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		t.Fatalf("the body is a %T, which cannot be written to", resp.Body)
	}
	fmt.Fprint(conn, "ping")
	echo, err := io.ReadAll(conn)
	must(t, err)
	equal(t, "echo", string(echo), "ping")
	r.wantSpans("HTTP GET", "Unset attempt=1 status_code=101")
}

func TestTheDefaultsAreTheGlobalProviders(t *testing.T) {
	r := instrument(t, nil)
	r.reader = sdkmetric.NewManualReader()
	otel.SetTracerProvider(r.tracers)
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	r.RoundTripper = otelrebound.NewTransport(&rebound.Transport{Base: base(func(req *http.Request) (*http.Response, error) {
		equal(t, "Traceparent headers", len(req.Header.Values("Traceparent")), 1)
		return answer(200)(req)
	})}, otelrebound.WithTracerProvider(nil))
	r.get(api)
	r.wantSpans("HTTP GET", "Unset attempt=1 status_code=200")
	r.wantMetric("rebound.calls", "outcome=success 1")
}
