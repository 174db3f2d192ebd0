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
// ends when fn returns. Do has no throttle, and ignores [WithPolicy].
func Do[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	var value T
	if err := p.validate(); err != nil {
		return value, err
	}
	r := retrier{policy: &p, ctx: ctx, start: time.Now()}
	if err := ctx.Err(); err != nil {
		return value, r.withCause(err)
	}
	for {
		value, err := try(&r, fn)
		e := r.event(nil, unmarked(err))
		v := Verdict{Retry: err != nil && !final(err), Safe: true}
		if p.Classify != nil && (err == nil || r.ended() == nil) {
			p.Classify(e, &v)
		}
		if !v.Retry {
			return value, e.Err
		}
		reason := r.plan(&e, v, true)
		if reason == "" {
			reason = r.wait(e)
		}
		if reason != "" {
			return value, r.giveUp(e, reason)
		}
	}
}

// try makes one of Do's attempts, under the clocks that were set.
func try[T any](r *retrier, fn func(context.Context) (T, error)) (T, error) {
	r.attempts++
	ctx := context.WithValue(r.ctx, attemptKey{}, r.attempts)
	p := r.policy
	timeout, left := timeoutError{budgetField, r.budget()}, r.budgetLeft()
	if p.AttemptTimeout != 0 && p.AttemptTimeout < left {
		timeout, left = timeoutError{attemptField, p.AttemptTimeout}, p.AttemptTimeout
	}
	if timeout.limit == NoLimit {
		return fn(ctx)
	}
	due := time.Now().Add(left)
	ctx, cancel := context.WithDeadlineCause(ctx, due, timeout)
	defer cancel()
	value, err := fn(ctx)
	if err == nil || time.Now().Before(due) || r.ended() != nil || permanent(err) {
		return value, err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return value, timeout // fn's error is only the echo of ours
	}
	return value, fault.After(timeout, err)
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
	return !ranOut(err, attemptField) && !ranOut(err, budgetField) && (permanent(err) || errors.As(err, &retried))
}
