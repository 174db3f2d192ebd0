package otelrebound

import (
	"context"
	"errors"
	"net/url"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/rebound/rebound"
)

var (
	countBuckets = metric.WithExplicitBucketBoundaries(0, 1, 2, 3, 4, 5, 10, 100)

	// A Limiter can hold a call for an hour. Zero tells calls that never waited.
	timeBuckets = metric.WithExplicitBucketBoundaries(0, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
)

type metrics struct {
	servers serverSet
	outages outages

	calls, attempts, changes              metric.Int64Counter
	callAttempts, callRetries, callHedges metric.Int64Histogram
	duration, waited, held                metric.Float64Histogram
	rate, inFlight                        metric.Float64Gauge
}

// newMetrics leaves errors to OpenTelemetry's handler. An instrument that comes
// with one still works.
func newMetrics(meter metric.Meter) *metrics {
	var errs []error
	counter := func(name, unit, about string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(about))
		errs = append(errs, err)
		return c
	}
	counts := func(name, unit, about string) metric.Int64Histogram {
		h, err := meter.Int64Histogram(name, metric.WithUnit(unit), metric.WithDescription(about), countBuckets)
		errs = append(errs, err)
		return h
	}
	times := func(name, about string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), timeBuckets)
		errs = append(errs, err)
		return h
	}
	gauge := func(name, unit, about string) metric.Float64Gauge {
		g, err := meter.Float64Gauge(name, metric.WithUnit(unit), metric.WithDescription(about))
		errs = append(errs, err)
		return g
	}
	down, err := meter.Int64UpDownCounter("rebound.backends.down", metric.WithUnit("{backend}"), metric.WithDescription("Hosts and addresses that calls keep away from."))
	errs = append(errs, err)
	m := &metrics{
		outages:      outages{gauge: down, down: map[backend]outage{}},
		changes:      counter("rebound.changes", "{change}", "Changes that affect all calls."),
		rate:         gauge("rebound.limit.rate", "{request}/s", "The rate that the Limiter has found, or zero."),
		inFlight:     gauge("rebound.limit.in_flight", "{request}", "The requests at once that the Limiter has found, or zero."),
		calls:        counter("rebound.calls", "{call}", "Calls that have ended."),
		attempts:     counter("rebound.attempts", "{attempt}", "Attempts that have ended, hedges and resumes included."),
		callAttempts: counts("rebound.call.attempts", "{attempt}", "Attempts of a call, hedges included."),
		callRetries:  counts("rebound.call.retries", "{retry}", "Retries of a call."),
		callHedges:   counts("rebound.call.hedges", "{hedge}", "Hedges of a call."),
		duration:     times("rebound.call.duration", "Time of a call, up to its response's headers."),
		waited:       times("rebound.call.waited", "Time of a call in backoff."),
		held:         times("rebound.call.held", "Time of a call at the throttle or the Limiter."),
	}
	if err := errors.Join(errs...); err != nil {
		otel.Handle(err)
	}
	return m
}

func (m *metrics) countCall(ctx context.Context, s server, method method, e rebound.Event) {
	m.outages.sweep(ctx)
	attrs := m.servers.admit(s).attributes()
	byServer := metric.WithAttributes(attrs...)
	m.callAttempts.Record(ctx, int64(e.Attempt+e.Hedges), byServer)
	m.callRetries.Record(ctx, int64(max(e.Attempt-1, 0)), byServer)
	m.callHedges.Record(ctx, int64(e.Hedges), byServer)
	m.waited.Record(ctx, e.Waited.Seconds(), byServer)
	m.held.Record(ctx, e.Held.Seconds(), byServer)
	m.duration.Record(ctx, e.Elapsed.Seconds(), metric.WithAttributes(append(attrs, outcomeKey.String(outcomeOf(e)))...))

	attrs = append(attrs, method.label())
	m.calls.Add(ctx, 1, metric.WithAttributes(append(attrs, outcome(e)...)...))
}

func (m *metrics) countChange(ctx context.Context, s server, c rebound.Change) {
	s = m.servers.admit(s)
	m.changes.Add(ctx, 1, metric.WithAttributes(append(s.attributes(), changeKey.String(string(c.Kind)))...))
	switch c.Kind {
	case rebound.ChangeDown, rebound.ChangeUp:
		m.outages.record(ctx, s, c)
	case rebound.ChangeLimit:
		byServer := metric.WithAttributes(s.attributes()...)
		m.rate.Record(ctx, c.Rate, byServer)
		m.inFlight.Record(ctx, float64(c.InFlight), byServer)
	}
}

// countAttempt counts under the server that the caller named, so that attempts
// can be divided by calls.
func (m *metrics) countAttempt(ctx context.Context, s server, e rebound.Event) {
	attrs := append(m.servers.admit(s).attributes(), kindKey.String(kindOf(e)))
	if e.Endpoint != "" {
		u, _ := url.Parse(e.Endpoint) // Validate has parsed it
		attrs = append(attrs, endpointKey.String(m.servers.admit(serverOf(u)).String()))
	}
	m.attempts.Add(ctx, 1, metric.WithAttributes(withFailure(attrs, e)...))
}
