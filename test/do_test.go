package test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

var errFlaky = errors.New("flaky")

func failing(err error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return rebound.Attempt(ctx), err }
}

func blocking(ctx context.Context) (int, error) {
	<-ctx.Done()
	return rebound.Attempt(ctx), ctx.Err()
}

func TestDo(t *testing.T) {
	bubble(t, "retries any error, with the policy's waits and hooks", func(t *testing.T) {
		r, start := newRig(nil, rebound.Policy{Jitter: noJitter}), time.Now()
		n, err := rebound.Do(t.Context(), r.Policy, func(ctx context.Context) (int, error) {
			if rebound.Attempt(ctx) < 3 {
				return 0, errFlaky
			}
			return 42, nil
		})
		equal(t, "result", fmt.Sprint(n, err, time.Since(start)), "42 <nil> 3s")
		equal(t, "event", r.retries[1], rebound.Event{Err: errFlaky, Attempt: 2, Elapsed: time.Second, Wait: 2 * time.Second, Waited: time.Second})
	})
	bubble(t, "gives up with an Error and the last value", func(t *testing.T) {
		r := newRig(nil, rebound.Policy{})
		n, err := rebound.Do(t.Context(), r.Policy, failing(errFlaky))
		equal(t, "cause", asError(t, err, rebound.ReasonAttempts, 5).Err, errFlaky)
		equal(t, "value", n, 5)
		r.wantGiveUp(t, rebound.ReasonAttempts)
	})
	bubble(t, "stops on a Permanent error and on an Error", func(t *testing.T) {
		spent := &rebound.Error{Reason: rebound.ReasonAttempts, Err: errFlaky}
		wrapped := fmt.Errorf("step 2: %w", rebound.Permanent(errFlaky))
		for returned, want := range map[error]error{
			rebound.Permanent(errFlaky):                    errFlaky,
			rebound.Permanent(rebound.Permanent(errFlaky)): errFlaky,
			rebound.Permanent(nil):                         nil,
			wrapped:                                        wrapped,
			spent:                                          spent,
		} {
			n, err := rebound.Do(t.Context(), rebound.Policy{}, failing(returned))
			equal(t, "error", err, want)
			equal(t, "attempts", n, 1)
		}
	})
	bubble(t, "lets Classify retry a success", func(t *testing.T) {
		p := rebound.Policy{Classify: func(_ rebound.Event, v *rebound.Verdict) { v.Retry = true }}
		_, err := rebound.Do(t.Context(), p, failing(nil))
		wantText(t, asError(t, err, rebound.ReasonAttempts, 5), "Classify")
	})
	bubble(t, "runs nothing under an invalid policy or an ended context", func(t *testing.T) {
		n, err := rebound.Do(t.Context(), rebound.Policy{Budget: 120}, failing(nil))
		wantText(t, err, "Policy.Budget")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		m, err := rebound.Do(ctx, rebound.Policy{}, failing(nil))
		wantIs(t, err, context.Canceled)
		equal(t, "attempts", n+m, 0)
	})
	bubble(t, "has no timeout that was not set", func(t *testing.T) {
		_, err := rebound.Do(t.Context(), rebound.Policy{}, func(ctx context.Context) (int, error) {
			time.Sleep(time.Hour)
			equal(t, "context", ctx.Err(), nil)
			return 0, errFlaky
		})
		wantError(t, err, rebound.ReasonAttempts, 5)
	})
	bubble(t, "AttemptTimeout", func(t *testing.T) {
		_, err := rebound.Do(t.Context(), rebound.Policy{AttemptTimeout: time.Hour}, blocking)
		wantTimeout(t, asError(t, err, rebound.ReasonAttempts, 5), "AttemptTimeout")
	})
	bubble(t, "AttemptTimeout around a request", func(t *testing.T) {
		_, err := rebound.Do(t.Context(), rebound.Policy{AttemptTimeout: time.Second}, func(ctx context.Context) (int, error) {
			return 0, fetch(newRig(step(hang), rebound.Policy{}), request(ctx, "GET", mockURL, nil)).err
		})
		wantError(t, err, rebound.ReasonAttempts, 5)
	})
	bubble(t, "Budget", func(t *testing.T) {
		start := time.Now()
		_, err := rebound.Do(t.Context(), rebound.Policy{Budget: time.Minute}, func(ctx context.Context) (int, error) {
			if rebound.Attempt(ctx) == 1 {
				return 0, errFlaky
			}
			<-ctx.Done()
			return 0, errors.New("killed")
		})
		wantTimeout(t, asError(t, err, rebound.ReasonBudget, 2), "Budget of 1m0s exceeded, after: killed, after: flaky")
		equal(t, "time", time.Since(start), time.Minute)
	})
	bubble(t, "cancelled during a wait", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		n, err := rebound.Do(ctx, rebound.Policy{}, failing(errFlaky))
		wantIs(t, err, context.Canceled, errFlaky)
		equal(t, "attempts", n, 1)
	})
}
