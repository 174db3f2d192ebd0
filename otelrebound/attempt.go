package otelrebound

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rebound/rebound"
)

// An attemptTracer is the Base that gives each attempt otelhttp's span.
//
// otelhttp records whole URLs and the text of errors, and wraps both bodies. So
// it is shown stand-ins that hold no secret, and the real request, response and
// error go around it, in an exchange.
type attemptTracer struct{ otelhttp http.RoundTripper }

func newAttemptTracer(cfg config) attemptTracer {
	return attemptTracer{otelhttp.NewTransport(sender{},
		otelhttp.WithTracerProvider(cfg.tracers),
		otelhttp.WithPropagators(cfg.propagators),
		otelhttp.WithMeterProvider(noop.NewMeterProvider()), // its metrics have a label for every host
		otelhttp.WithSpanNameFormatter(func(_ string, standIn *http.Request) string {
			return callOf(standIn).method.spanName("HTTP")
		}),
	)}
}

// An exchange is an attempt as Base sees it.
type exchange struct {
	req  *http.Request
	resp *http.Response
	err  error
	span trace.Span
}

type exchangeKey struct{}

func (t attemptTracer) RoundTrip(req *http.Request) (*http.Response, error) {
	x := &exchange{req: req}
	defer func() { x.end() }() // in a literal, as for the call's span
	_, _ = t.otelhttp.RoundTrip(x.standIn())
	return x.resp, x.err
}

// standIn has no method, since otelhttp has its own list of the known ones.
func (x *exchange) standIn() *http.Request {
	req := &http.Request{
		URL:    &url.URL{Scheme: x.req.URL.Scheme, Host: serverOf(x.req.URL).String()},
		Header: http.Header{},
	}
	return req.WithContext(context.WithValue(x.req.Context(), exchangeKey{}, x))
}

// end ends the span at the response's headers, or as Base panics.
func (x *exchange) end() {
	if x.span != nil {
		x.span.End()
	}
}

// A sender is what otelhttp takes for the network.
type sender struct{}

func (sender) RoundTrip(standIn *http.Request) (*http.Response, error) {
	x := standIn.Context().Value(exchangeKey{}).(*exchange)
	x.span = trace.SpanFromContext(standIn.Context())
	x.send(standIn.Header)

	switch {
	case x.err != nil:
		// If a context has ended, the error is only its echo.
		class := classOf(cmp.Or(callOf(x.req).ctx.Err(), context.Cause(x.req.Context()), x.err))
		if class == canceled { // by the caller, or by the winner of a race: no error
			x.span.SetAttributes(canceledKey.Bool(true))
			x.end()
		}
		return nil, class
	case x.resp == nil:
		return nil, errorClass(other)
	}
	return &http.Response{StatusCode: x.resp.StatusCode, Proto: x.resp.Proto, Body: http.NoBody}, nil
}

// send calls the user's Base, with the headers that carry the span.
func (x *exchange) send(propagated http.Header) {
	c, ctx := callOf(x.req), x.req.Context()
	x.span.SetAttributes(serverOf(x.req.URL).attributes()...) // otelhttp leaves out a default port
	x.span.SetAttributes(c.method.attributes()...)
	x.span.SetAttributes(attemptKey.Int(rebound.Attempt(ctx)))
	if resends := int(c.sent.Add(1)) - 1; resends > 0 {
		x.span.SetAttributes(semconv.HTTPRequestResendCount(resends))
	}
	if c.resuming.Load() {
		x.span.SetAttributes(resumingKey.Bool(true))
	}

	if x.span.IsRecording() {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: x.gotConn})
	}
	req := x.req.WithContext(trace.ContextWithSpan(ctx, x.span))
	if len(propagated) > 0 {
		req.Header = make(http.Header, len(x.req.Header)+len(propagated))
		maps.Copy(req.Header, x.req.Header)
		maps.Copy(req.Header, propagated)
	}
	x.resp, x.err = c.base.RoundTrip(req)
}

// gotConn records the peer now, since the span ends before Event.Addr is told.
func (x *exchange) gotConn(info httptrace.GotConnInfo) {
	if info.Conn == nil {
		return
	}
	if peer, err := netip.ParseAddrPort(info.Conn.RemoteAddr().String()); err == nil {
		x.span.SetAttributes(semconv.NetworkPeerAddress(peer.Addr().String()), semconv.NetworkPeerPort(int(peer.Port())))
	}
}
