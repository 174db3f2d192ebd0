package rebound

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/throttle"
)

// minTokenSleep keeps a policy with tiny delays from spinning on the throttle.
const minTokenSleep = 10 * time.Millisecond

// A retrier makes the one decision that RoundTrip, Do and a resumed download
// share: after a retryable failure, go on or stop. Its methods that may stop
// a call return the Reason, and "" to go on.
type retrier struct {
	policy   *Policy
	ctx      context.Context
	req      *http.Request      // nil in Do
	throttle *throttle.Throttle // nil if retries need no token
	resuming bool

	start    time.Time
	attempts int
	free     time.Duration // time that is not charged to the budget
	waited   time.Duration // backoff and token sleeps, which share an allowance: the longest backoff
	ticket   throttle.Ticket
	failure  error // the latest, for the errors that mention it
}

func (r *retrier) event(resp *http.Response, err error) Event {
	return Event{
		Request:  r.req,
		Response: resp,
		Err:      err,
		Attempt:  r.attempts,
		Elapsed:  time.Since(r.start),
		Resuming: r.resuming,
	}
}

// plan decides on the failure in e, and sets e.Wait if there is to be a retry.
func (r *retrier) plan(e *Event, v Verdict, replayable bool) Reason {
	if ranOut(e.Err, budgetField) {
		e.Err = fault.After(e.Err, r.failure)
		return ReasonBudget
	}
	ended := r.ended()
	if ended == nil || !errors.Is(e.Err, ended) {
		r.failure = e.failure()
	}
	b := r.policy.backoff()
	switch {
	case ended != nil:
		return reasonCanceled
	case !v.Safe:
		return ReasonUnsafe
	case b.exhausted(r.attempts):
		return ReasonAttempts
	case !replayable:
		return ReasonBody
	}

	lo, hi := b.window(r.attempts)
	if r.attempts > 10 {
		lo, hi = max(lo, minTokenSleep), max(hi, minTokenSleep)
	}
	if r.req != nil && r.policy.Budget == 0 && v.After > 65*time.Minute && (b.attempts == UnlimitedAttempts || v.After > b.longest()) {
		return ReasonBudget
	}
	hint := max(v.After, lo) - lo // a server's hint moves the whole window up
	left, limit := r.timeLeft()
	if lo+hint >= left {
		return limit
	}
	e.Wait = span.Draw(lo+hint, min(span.Add(hi, hint), left-1))
	r.waited = span.Add(r.waited, e.Wait-hint)
	return ""
}

// wait reports the retry that plan chose, and sleeps until it may start.
func (r *retrier) wait(e Event) Reason {
	r.policy.report(zapcore.InfoLevel, "rebound: retrying", r.policy.OnRetry, e)
	if reason := r.sleep(e.Wait); reason != "" {
		return reason
	}
	if r.throttle == nil {
		return ""
	}
	return r.awaitToken(e.Response != nil && e.Response.StatusCode == http.StatusTooManyRequests)
}

// awaitToken waits rather than fails, so that a blip fails nobody. Each call
// looks again by itself, since a queue would release a stampede.
func (r *retrier) awaitToken(limited bool) Reason {
	b := r.policy.backoff()
	lo, hi := b.window(1)
	claim := throttle.Retry{Ticket: &r.ticket, Step: hi, Allowance: b.longest(), Limited: limited}
	for {
		granted, moving := r.throttle.Take(r.req.URL, claim)
		if !moving { // waiting one's turn at a rate limit is bounded by the budget alone
			r.waited += claim.Slept
		}
		if granted {
			return ""
		}
		d := min(max(span.Draw(lo, hi), minTokenSleep), claim.Allowance-r.waited)
		if left, _ := r.timeLeft(); d <= 0 || d >= left {
			return ReasonThrottled
		}
		if reason := r.sleep(d); reason != "" {
			return reason
		}
		claim.Slept = d
	}
}

func (r *retrier) sleep(d time.Duration) Reason {
	// A slow hook may have used up the time that d was drawn to fit.
	if left, limit := r.timeLeft(); d >= left {
		return limit
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-r.ctx.Done():
	case <-r.requestCancel():
	}
	if r.ended() != nil {
		return reasonCanceled
	}
	if left, limit := r.timeLeft(); left <= 0 {
		return limit
	}
	return ""
}

// giveUp reports the end of a call and returns its error. That is nil if the
// caller should get the response in e instead.
func (r *retrier) giveUp(e Event, reason Reason) error {
	e.Wait, e.Elapsed, e.Reason = 0, time.Since(r.start), reason
	if ended := r.ended(); ended != nil {
		e.Response, e.Err, e.Reason = nil, fault.After(r.withCause(ended), r.failure), ReasonDeadline
		if errors.Is(ended, context.Canceled) {
			return e.Err
		}
	}
	r.policy.report(zapcore.WarnLevel, "rebound: giving up", r.policy.OnGiveUp, e)
	if e.Response != nil && !r.resuming {
		return nil
	}
	return &Error{Reason: e.Reason, Attempts: r.attempts, Elapsed: e.Elapsed, Err: e.failure()}
}

// errRejected is the failure of a function that returned no error.
var errRejected = errors.New("the result was rejected by Classify")

func (e *Event) failure() error {
	switch {
	case e.Err != nil:
		return e.Err
	case e.Response != nil:
		return fault.Status(e.Response.StatusCode)
	}
	return errRejected
}

func (r *retrier) budget() time.Duration {
	if r.req == nil && r.policy.Budget == 0 {
		return NoLimit
	}
	return r.policy.budget()
}

func (r *retrier) budgetLeft() time.Duration {
	return span.Add(r.budget(), r.free) - time.Since(r.start)
}

// timeLeft returns the time to the budget's end or the caller's deadline,
// whichever is first, and which that is.
func (r *retrier) timeLeft() (time.Duration, Reason) {
	left := r.budgetLeft()
	if deadline, ok := r.ctx.Deadline(); ok && time.Until(deadline) < left {
		return time.Until(deadline), ReasonDeadline
	}
	return left, ReasonBudget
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
	case <-r.requestCancel():
		return context.Canceled
	default:
		return nil
	}
}

func (r *retrier) requestCancel() <-chan struct{} {
	if r.req == nil {
		return nil
	}
	return r.req.Cancel //nolint:staticcheck // deprecated, but http.Client still sets it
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
