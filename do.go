package rebound

import (
	"context"
	"errors"
	"time"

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
// Limiter, Endpoints, FailFast, hedging and [WithPolicy].
func Do[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	r := retrier{settings: p.forDo(), ctx: ctx, start: time.Now()}
	var value T
	last, stop := r.begin(r.invalid)
	for stop == goOn {
		value, last = try(&r, fn)
		r.record(last)
		var wait time.Duration
		if stop = r.mustStop(last); stop == goOn {
			wait, stop = r.delay(r.attempts, last.After, last.took, time.Now())
		}
		if stop == goOn {
			r.report(retrying, r.retryEvent(last, wait))
			stop = r.sleep(wait, &r.waited)
		}
	}
	return value, r.conclude(last, stop)
}

// try makes one of Do's attempts, under the clocks that were set, and judges it.
func try[T any](r *retrier, fn func(context.Context) (T, error)) (T, *outcome) {
	r.attempts++
	ctx, began := context.WithValue(r.ctx, attemptKey{}, r.attempts), time.Now()
	first, left := &r.budget, r.budgetLeft(began)
	if r.attemptTimeout.limit < left {
		first, left = &r.attemptTimeout, r.attemptTimeout.limit
	}
	if first.limit != NoLimit {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, began.Add(left), first)
		defer cancel()
	}
	value, err := fn(ctx)

	o := &outcome{err: unmarked(err), took: time.Since(began), Verdict: Verdict{Retry: err != nil && !final(err), Safe: true}}
	ended := err != nil && r.ended() != nil
	if err != nil && o.took >= left && !ended && !permanent(err) {
		o.overBudget, o.Retry = first == &r.budget, true
		if o.err = fault.After(first, err); errors.Is(err, context.DeadlineExceeded) {
			o.err = first // fn's error is only the echo of ours
		}
	}
	if r.policy.Classify != nil && !ended {
		r.policy.Classify(r.event(o), &o.Verdict)
	}
	return value, o
}

// Permanent marks err as not worth retrying: [Do] returns it at once, without
// the mark. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{unmarked(err)}
}

type permanentError struct{ err error }

func (e *permanentError) Error() string { return e.err.Error() }
func (e *permanentError) Unwrap() error { return e.err }

// unmarked leaves a mark deeper down in place, since taking it out would lose
// what was wrapped around it.
func unmarked(err error) error {
	if marked, ok := err.(*permanentError); ok { //nolint:errorlint // see above
		return marked.err
	}
	return err
}

func permanent(err error) bool {
	var marked *permanentError
	return errors.As(err, &marked)
}

// final reports an error that is marked permanent, or has had its retries.
func final(err error) bool {
	var retried *Error
	return permanent(err) || errors.As(err, &retried)
}
