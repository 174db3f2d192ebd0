package rebound

import (
	"context"
	"errors"

	"github.com/rebound/rebound/internal/fault"
)

// conclude reports the end of a call, and returns its error. That is nil if the
// caller gets last's response, or its value. Every way out of a call leads here.
func (r *retrier) conclude(last *outcome, stop Reason) error {
	if stop == reasonAnswered && r.policy.OnDone == nil {
		return nil
	}
	e, err := r.event(last), last.err
	switch stop {
	case reasonAnswered:
	case ReasonPermanent:
		e.Reason = stop
	default:
		e.Reason = stop
		err = r.giveUp(last, &e)
	}
	if !r.resuming {
		r.report(done, e)
	}
	return err
}

// giveUp ends a call whose failure might have passed. It corrects e if the
// caller stopped waiting.
func (r *retrier) giveUp(last *outcome, e *Event) error {
	failure := last.failure()
	switch ended := r.ended(); {
	case ended != nil:
		failure = fault.After(r.withCause(ended), r.failure)
		e.Response, e.Err = nil, failure
		if errors.Is(ended, context.Canceled) {
			e.Reason = ReasonCanceled
			return failure // a caller that cancels has not been failed
		}
		if e.Reason == ReasonLimited {
			break // the deadline passed in its queue
		}
		if e.Reason = ReasonDeadline; r.attempts == 0 {
			return failure // nor has one that came too late
		}
	case last.overBudget:
		failure = fault.After(failure, r.failure)
		e.Err = failure
	}
	r.report(givingUp, *e)
	if e.Response != nil && !r.resuming {
		return nil
	}
	return &Error{
		Reason: e.Reason, Attempts: r.attempts, Elapsed: e.Elapsed, Err: failure,
		After: max(r.comeBack-e.Elapsed, 0), MaybeApplied: r.maybeApplied,
	}
}
