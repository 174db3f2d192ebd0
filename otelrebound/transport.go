// Package otelrebound instruments a [rebound.Transport] with OpenTelemetry:
// metrics of its calls, a span for each call, and one beneath it for each attempt.
//
// Of a request, only its method, scheme, host and port are recorded, with the
// address that it went to. No error's text is.
package otelrebound

import (
	"errors"
	"net/http"

	"go.opentelemetry.io/otel/trace"

	"github.com/rebound/rebound"
)

const scopeName = "github.com/rebound/rebound/otelrebound"

// NewTransport returns a RoundTripper that does what t does, and reports it.
// Use it in t's place: it takes t's fields as they are now, leaves t unchanged,
// and tracks hosts by itself. A nil t means the zero Transport.
//
// The hooks of t's Policy, of PolicyFor and of [rebound.WithPolicy] still run.
// Each attempt already goes through otelhttp, so t's Base should not.
func NewTransport(t *rebound.Transport, opts ...Option) http.RoundTripper {
	cfg := newConfig(opts)
	if t == nil {
		t = new(rebound.Transport)
	}
	tr := &transport{
		tracer:  cfg.tracers.Tracer(scopeName),
		metrics: newMetrics(cfg.meters.Meter(scopeName)),
		methods: readKnownMethods(),
		nilBase: t.Base == nil,
	}
	tr.retries = t.Wrap(func(base http.RoundTripper) http.RoundTripper {
		tr.base = base
		return newAttemptTracer(cfg)
	})
	if policyFor := tr.retries.PolicyFor; policyFor != nil {
		tr.retries.PolicyFor = func(req *http.Request, p *rebound.Policy) {
			policyFor(callOf(req).req, p) // whose context does not lead to this call's hooks
		}
	}
	return tr
}

type transport struct {
	retries *rebound.Transport
	base    http.RoundTripper // the user's, as Wrap gives it
	nilBase bool              // so base leads to http.DefaultTransport
	tracer  trace.Tracer
	metrics *metrics
	methods knownMethods
}

var errOwnBase = errors.New("otelrebound: the Transport is its own Base; one that replaces http.DefaultTransport needs Base set to the old one")

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.ownBase() {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errOwnBase
	}
	c := t.startCall(req)
	// Deferred by itself, or in a method that Go 1.25 inlines, End would record a panic's text.
	defer func() { c.span.End() }()
	// The last edit, so that no other replaces the hooks.
	resp, err := t.retries.RoundTrip(req.WithContext(rebound.WithPolicy(c.ctx, c.addHooks)))
	if resp != nil {
		resp.Request = c.requestFor(resp)
	}
	return resp, err
}

// CloseIdleConnections closes Base's idle connections, if it can.
func (t *transport) CloseIdleConnections() {
	if idle, ok := t.base.(interface{ CloseIdleConnections() }); ok && !t.ownBase() {
		idle.CloseIdleConnections()
	}
}

func (t *transport) ownBase() bool { return t.nilBase && http.DefaultTransport == http.RoundTripper(t) }
