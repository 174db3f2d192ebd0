package otelrebound

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// An Option changes where [NewTransport] reports to.
type Option interface{ apply(*config) }

// WithTracerProvider sets what makes the spans. Nil, the default, means the global one.
func WithTracerProvider(p trace.TracerProvider) Option {
	return option(func(c *config) { c.tracers = p })
}

// WithMeterProvider sets what keeps the metrics. Nil, the default, means the global one.
func WithMeterProvider(p metric.MeterProvider) Option {
	return option(func(c *config) { c.meters = p })
}

// WithPropagators sets what writes each attempt's span into its headers. Nil,
// the default, means the global ones.
func WithPropagators(p propagation.TextMapPropagator) Option {
	return option(func(c *config) { c.propagators = p })
}

type option func(*config)

func (o option) apply(c *config) { o(c) }

type config struct {
	tracers     trace.TracerProvider
	meters      metric.MeterProvider
	propagators propagation.TextMapPropagator
}

func newConfig(opts []Option) config {
	var c config
	for _, opt := range opts {
		opt.apply(&c)
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.propagators == nil {
		c.propagators = otel.GetTextMapPropagator()
	}
	return c
}
