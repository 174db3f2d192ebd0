package otelrebound

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rebound/rebound"
)

// A call is one RoundTrip, and listens to its hooks. It outlives its span, since
// a download is resumed after RoundTrip has returned.
type call struct {
	req     *http.Request // the caller's
	base    http.RoundTripper
	ctx     context.Context // holds the span and the call
	span    trace.Span
	metrics *metrics
	server  server
	method  method

	hooked   atomic.Bool
	resuming atomic.Bool
	sent     atomic.Int64 // requests given to base, with those of the redirects that led here

	held time.Duration // what the span has been told of; hooks never overlap
}

type callKey struct{}

// callOf returns the innermost call that req belongs to.
func callOf(req *http.Request) *call { return req.Context().Value(callKey{}).(*call) }

func (t *transport) startCall(req *http.Request) *call {
	c := &call{req: req, base: t.base, metrics: t.metrics, server: serverOf(req.URL), method: t.methods.of(req)}
	c.sent.Store(sentBefore(req))
	ctx, span := t.tracer.Start(req.Context(), c.method.spanName("rebound"),
		trace.WithAttributes(append(c.server.attributes(), c.method.attributes()...)...))
	c.ctx, c.span = context.WithValue(ctx, callKey{}, c), span
	return c
}

type sentKey struct{}

// requestFor returns the Request that resp should name. All that http.Client
// passes from one hop to the next is the response, so a redirect's carries the count.
func (c *call) requestFor(resp *http.Response) *http.Request {
	if resp.StatusCode/100 != 3 || resp.Header.Get("Location") == "" {
		return c.req
	}
	return c.req.WithContext(context.WithValue(c.req.Context(), sentKey{}, c.sent.Load()))
}

// sentBefore returns how many requests the redirects that led to req took.
func sentBefore(req *http.Request) int64 {
	if req.Response == nil || req.Response.Request == nil {
		return 0
	}
	sent, _ := req.Response.Request.Context().Value(sentKey{}).(int64)
	return sent
}

// addHooks edits only the first Policy that it meets. Any other is that of a
// request that a hook makes with the call's context.
func (c *call) addHooks(p *rebound.Policy) {
	if c.hooked.Swap(true) {
		return
	}
	p.OnAttempt = both(c.onAttempt, p.OnAttempt)
	p.OnRetry = both(c.onRetry, p.OnRetry)
	p.OnDone = both(c.onDone, p.OnDone)
	p.OnChange = both(c.onChange, p.OnChange)
}

// both runs ours first, in case theirs panics.
func both[T rebound.Event | rebound.Change](ours, theirs func(T)) func(T) {
	if theirs == nil {
		return ours
	}
	return func(e T) {
		ours(e)
		theirs(e)
	}
}

func (c *call) onAttempt(e rebound.Event) {
	c.metrics.countAttempt(c.ctx, c.server, e)
	if !e.Hedged && !e.Resuming {
		c.noteHeld(e.Held, time.Now().Add(-e.Took))
	}
}

func (c *call) onRetry(e rebound.Event) {
	if e.Resuming {
		c.resuming.Store(true)
		return
	}
	attrs := []attribute.KeyValue{attemptKey.Int(e.Attempt), waitKey.Float64(e.Wait.Seconds())}
	if e.After > 0 {
		attrs = append(attrs, afterKey.Float64(e.After.Seconds()))
	}
	c.span.AddEvent("rebound.wait", trace.WithAttributes(withFailure(attrs, e)...))
}

// onChange counts under the host that changed, which may be another endpoint's.
func (c *call) onChange(change rebound.Change) {
	c.metrics.countChange(c.ctx, serverOf(&url.URL{Scheme: c.req.URL.Scheme, Host: change.Host}), change)
}

func (c *call) onDone(e rebound.Event) {
	c.metrics.countCall(c.ctx, c.server, c.method, e)
	if !c.span.IsRecording() {
		return
	}
	c.noteHeld(e.Held, time.Now())
	attrs := append(outcome(e),
		attemptsKey.Int(e.Attempt+e.Hedges), hedgesKey.Int(e.Hedges),
		waitedKey.Float64(e.Waited.Seconds()), heldKey.Float64(e.Held.Seconds()))
	if e.Response != nil {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(e.Response.StatusCode))
	}
	if e.MaybeApplied {
		attrs = append(attrs, maybeAppliedKey.Bool(true))
	}
	if e.Reason != "" && e.Reason != rebound.ReasonCanceled {
		attrs = withFailure(attrs, e)
		c.span.SetStatus(codes.Error, string(e.Reason))
	}
	c.span.SetAttributes(attrs...)
}

// noteHeld adds an event if the call has been held since the last one. No hook
// announces a hold, so the event marks its end.
func (c *call) noteHeld(total time.Duration, until time.Time) {
	if total > c.held {
		c.span.AddEvent("rebound.hold", trace.WithTimestamp(until), trace.WithAttributes(heldKey.Float64((total - c.held).Seconds())))
		c.held = total
	}
}
