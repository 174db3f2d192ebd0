package rebound

import (
	"context"
	"errors"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/span"
)

// budgetLeft returns what remains of the call's Budget.
func (r *retrier) budgetLeft(now time.Time) time.Duration {
	if r.budget.limit == NoLimit {
		return NoLimit
	}
	return span.Add(r.budget.limit, r.free) - now.Sub(r.start)
}

// timeLeft returns the time to the budget's end or the caller's deadline,
// whichever is first, and which that is.
func (r *retrier) timeLeft(now time.Time) (time.Duration, Reason) {
	budget, deadline := r.budgetLeft(now), r.deadlineLeft(now)
	if deadline < budget {
		return deadline, ReasonDeadline
	}
	return budget, ReasonBudget
}

func (r *retrier) deadlineLeft(now time.Time) time.Duration {
	if deadline, ok := r.ctx.Deadline(); ok {
		return deadline.Sub(now)
	}
	return NoLimit
}

// outOfTime returns why the call cannot go on after d more, if it cannot.
func (r *retrier) outOfTime(d time.Duration) Reason {
	if r.ended() != nil {
		return reasonEnded
	}
	if left, limit := r.timeLeft(time.Now()); d >= left {
		return limit
	}
	return goOn
}

// sleep waits for d, unless the call would have no time left after it. It adds
// the time to a total.
func (r *retrier) sleep(d time.Duration, total *time.Duration) Reason {
	// A slow hook may have used up the time that d was drawn to fit.
	if stop := r.outOfTime(d); stop != goOn {
		return stop
	}
	defer addTime(total, time.Now())
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-r.ctx.Done():
	case <-r.cancel:
	}
	return r.outOfTime(0)
}

// ended returns the context's error once the caller has stopped waiting. It
// does not rely on ctx.Err alone, which can lag behind a dialer's copy of the
// deadline, and behind the Request.Cancel that Client.Timeout closes.
func (r *retrier) ended() error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := r.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	select {
	case <-r.cancel:
		return context.Canceled
	default:
		return nil
	}
}

// withCause makes the error from ended match the context's cause too.
func (r *retrier) withCause(ended error) error {
	if errors.Is(ended, context.DeadlineExceeded) {
		// The cause is set when the context's own timer fires, a moment from now at most.
		timer := time.NewTimer(100 * time.Millisecond)
		defer timer.Stop()
		select {
		case <-r.ctx.Done():
		case <-timer.C:
		}
	}
	if cause := context.Cause(r.ctx); cause != nil && cause != ended { //nolint:errorlint // identity is meant
		return fault.WithCause(ended, cause)
	}
	return ended
}

// addTime adds the time since start to a total. It is meant for defer.
func addTime(total *time.Duration, start time.Time) { *total += time.Since(start) }
