package otelrebound

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/rebound/rebound"
)

// Those that are times are in seconds.
const (
	afterKey        attribute.Key = "rebound.after"
	attemptKey      attribute.Key = "rebound.attempt"
	attemptsKey     attribute.Key = "rebound.attempts"
	backendKey      attribute.Key = "rebound.backend"
	canceledKey     attribute.Key = "rebound.canceled"
	changeKey       attribute.Key = "rebound.change"
	endpointKey     attribute.Key = "rebound.endpoint"
	hedgesKey       attribute.Key = "rebound.hedges"
	heldKey         attribute.Key = "rebound.held"
	kindKey         attribute.Key = "rebound.kind"
	maybeAppliedKey attribute.Key = "rebound.maybe_applied"
	outcomeKey      attribute.Key = "rebound.outcome"
	reasonKey       attribute.Key = "rebound.reason"
	resumingKey     attribute.Key = "rebound.resuming"
	waitKey         attribute.Key = "rebound.wait"
	waitedKey       attribute.Key = "rebound.waited"
)

// other is OpenTelemetry's value for all that are outside a bounded set.
const other = "_OTHER"

// outcome says how a call ended and, if it failed, why.
func outcome(done rebound.Event) []attribute.KeyValue {
	attrs := []attribute.KeyValue{outcomeKey.String(outcomeOf(done))}
	if done.Reason != "" {
		attrs = append(attrs, reasonKey.String(string(done.Reason)))
	}
	return attrs
}

func outcomeOf(done rebound.Event) string {
	switch {
	case done.Reason != "":
		return "failure"
	case done.Attempt > 1:
		return "recovered"
	}
	return "success"
}

func kindOf(attempt rebound.Event) string {
	switch {
	case attempt.Resuming:
		return "resume"
	case attempt.Hedged:
		return "hedge"
	case attempt.Attempt > 1:
		return "retry"
	}
	return "first"
}
