package rebound

import (
	"context"
	"errors"
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/fault"
)

// Do calls fn until it succeeds, with the waits, hooks and log of policy p. It
// cannot know what a failed call wrote, so fn must be safe to repeat.
//
// Every error is retried except one marked [Permanent], and an [*Error], which
// has had its retries; p.Classify can change that. When Do gives up it returns
// an *Error, with the last value that fn returned.
//
// Do cannot know how long fn needs either, so only an AttemptTimeout or a
// Budget that was set applies. They act through fn's context, which then also
// ends when fn returns. Do knows no host, so it has no throttle, and ignores
// Limiter, Endpoints, FailFast, Balance, hedging, OnChange and [WithPolicy].
func Do[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	r := retrier{config: doConfig(&p)}
	r.budget = budget.New(ctx, nil, &r.budgetLimit)
	var value T
	last, stop := r.begin(r.invalid)
	for stop == goOn {
		value, last = try(&r, fn)
		r.record(last)
		var wait time.Duration
		if stop = r.mustStop(last); stop == goOn {
			wait, _, stop = r.delay(last.After, last.Took, time.Now())
		}
		if stop == goOn {
			r.announce(last, wait)
			stop = r.sleep(wait, &r.waited)
		}
	}
	return value, r.conclude(last, stop)
}

// try makes one of Do's attempts, under the limits that were set, and judges it.
func try[T any](r *retrier, fn func(context.Context) (T, error)) (T, *outcome) {
	r.attempts++
	ctx, began := context.WithValue(r.budget.Context(), exchange.NumberKey{}, r.attempts), time.Now()
	first, left := &r.budgetLimit, r.budget.Left(began)
	if timeout := &r.exchange.AttemptTimeout; timeout.Duration < left {
		first, left = timeout, timeout.Duration
	}
	if first.Duration != NoLimit {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, began.Add(left), first)
		defer cancel()
	}
	value, err := fn(ctx)

	o := &outcome{Verdict: Verdict{Retry: err != nil && !final(err), Safe: true}}
	o.Err, o.Took = unmarked(err), time.Since(began)
	ended := err != nil && r.budget.Ended() != nil
	if err != nil && o.Took >= left && !ended && !permanent(err) {
		o.OverBudget, o.Retry = first == &r.budgetLimit, true
		if o.Err = fault.After(first, err); errors.Is(err, context.DeadlineExceeded) {
			o.Err = first // fn's error is only the echo of ours
		}
	}
	if r.policy.Classify != nil && !ended {
		r.policy.Classify(r.event(o), &o.Verdict)
	}
	return value, o
}
