package rebound

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/safety"
)

// Validate returns an error that names the first invalid field, if there is
// one. [Transport] and [Do] call it before they send or run anything.
func (p Policy) Validate() error {
	_, err := p.validate()
	return err
}

// validate also returns the Endpoints, which it had to parse.
func (p *Policy) validate() (endpoint.List, error) {
	endpoints, err := endpoint.Parse(p.Endpoints)
	if err != nil {
		err = fmt.Errorf("rebound: invalid Policy.Endpoints: %w", err)
	}
	return endpoints, cmp.Or(p.validateValues(), p.Limiter.validate(), err)
}

func (p *Policy) validateValues() error {
	switch {
	case p.MaxAttempts < 0:
		return invalid("MaxAttempts", p.MaxAttempts, negative)
	case p.BaseDelay < 0:
		return invalid("BaseDelay", p.BaseDelay, negative)
	case p.Multiplier != 0 && !validMultiplier(p.Multiplier):
		return invalid("Multiplier", p.Multiplier, "must be finite and at least 1")
	case p.MaxDelay < 0:
		return invalid("MaxDelay", p.MaxDelay, negative)
	case len(p.Schedule) > 0 && !validSchedule(p.Schedule):
		return invalid("Schedule", p.Schedule, "must hold no negative delay")
	case p.Jitter != Jitter{} && !p.Jitter.valid():
		return invalid("Jitter", p.Jitter, "must be finite, with 0 <= Low <= High")
	case !validLimit(p.AttemptTimeout):
		return invalidLimit("AttemptTimeout", p.AttemptTimeout)
	case !validLimit(p.StallTimeout):
		return invalidLimit("StallTimeout", p.StallTimeout)
	case !validLimit(p.Budget):
		return invalidLimit("Budget", p.Budget)
	case !validLimit(p.HedgeAfter):
		return invalidLimit("HedgeAfter", p.HedgeAfter)
	case p.MaxBufferedBody < 0:
		return invalid("MaxBufferedBody", p.MaxBufferedBody, negative)
	}
	for _, status := range p.ExtraStatuses {
		if status < 100 || status > 599 {
			return invalid("ExtraStatuses", status, "is not an HTTP status")
		}
		if safety.NeverRetried(status) {
			return invalid("ExtraStatuses", status, "is never retried")
		}
	}
	return nil
}

func (l *Limiter) validate() error {
	switch {
	case l == nil:
	case !(l.Rate >= 0 && l.Rate <= math.MaxFloat64):
		return invalid("Limiter.Rate", l.Rate, "must be finite and not negative")
	case l.Burst < 0:
		return invalid("Limiter.Burst", l.Burst, negative)
	case l.MaxInFlight < 0:
		return invalid("Limiter.MaxInFlight", l.MaxInFlight, negative)
	}
	return nil
}

const negative = "must not be negative"

func invalid[T any](field string, value T, problem string) error {
	return fmt.Errorf("rebound: invalid Policy.%s: %v %s", field, value, problem)
}

func invalidLimit(field string, d time.Duration) error {
	if d < 0 {
		return invalid(field, d, "must not be negative; NoLimit turns it off")
	}
	return invalid(field, d, "must be at least 1ms; is a unit such as time.Second missing?")
}

func validLimit(d time.Duration) bool      { return d == 0 || d >= time.Millisecond }
func validMultiplier(m float64) bool       { return m >= 1 && m <= math.MaxFloat64 }
func validSchedule(s []time.Duration) bool { return len(s) > 0 && slices.Min(s) >= 0 }

func (j Jitter) valid() bool {
	return j.Low >= 0 && j.Low <= j.High && j.High > 0 && j.High <= math.MaxFloat64
}
