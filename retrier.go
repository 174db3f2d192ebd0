package rebound

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const (
	// minSleep keeps a policy with tiny delays from spinning.
	minSleep = 10 * time.Millisecond

	// quickRetries is how many may come sooner than that.
	quickRetries = 10
)

// A retrier keeps one call's books, and makes the decision that requests and
// Do share: go on or stop.
type retrier struct {
	*settings
	ctx      context.Context
	cancel   <-chan struct{} // the request's Cancel, if any
	req      *http.Request   // the caller's; nil in Do
	resuming bool

	maybeApplied bool
	hedges       atomic.Int32 // counted on their own goroutines
	start        time.Time
	attempts     int
	free         time.Duration // time that is not charged to the budget
	spent        time.Duration // of its patience with the throttle: backoff counts, and hints do not
	waited, held time.Duration // as in Event
	comeBack     time.Duration // when, from the start, a new call is worth making
	failure      error         // the latest, for the errors that mention it
}

// begin returns why the call must not be made, if there is a reason, and an
// outcome to conclude it with.
func (r *retrier) begin(invalid error) (*outcome, Reason) {
	switch {
	case invalid != nil:
		return &outcome{err: invalid}, ReasonPermanent
	case r.ctx.Err() != nil:
		return new(outcome), reasonEnded
	}
	return nil, goOn
}

// record takes a judged attempt into the books, and reports it.
func (r *retrier) record(o *outcome) {
	r.note(o)
	if r.policy.OnAttempt != nil {
		r.report(attempted, r.event(o))
	}
}

// note takes an outcome into the books.
func (r *retrier) note(o *outcome) {
	r.comeBackIn(o.After)
	r.maybeApplied = r.maybeApplied || o.applied
	if !o.Retry || o.overBudget {
		return
	}
	if ended := r.ended(); ended == nil || !errors.Is(o.err, ended) {
		r.failure = o.failure()
	}
}

func (r *retrier) comeBackIn(d time.Duration) {
	if r.comeBack = 0; d > 0 {
		r.comeBack = span.Add(time.Since(r.start), d)
	}
}

// mustStop returns why no attempt may follow o, however soon.
func (r *retrier) mustStop(o *outcome) Reason {
	switch {
	case o.interrupted:
		return reasonEnded
	case o.doubtful:
		return ReasonUnsafe
	case o.succeeded():
		return reasonAnswered
	case !o.Retry:
		return ReasonPermanent
	case o.overBudget:
		return ReasonBudget
	case r.ended() != nil:
		return reasonEnded
	case !o.Safe:
		return ReasonUnsafe
	case r.backoff.exhausted(r.attempts):
		return ReasonAttempts
	}
	return goOn
}

// delay draws the wait after a round of attempts, or returns why none fits. The
// next attempt may take as long as the last one took.
func (r *retrier) delay(round int, hint, took time.Duration, now time.Time) (time.Duration, Reason) {
	if hint > r.longestHint {
		return 0, ReasonBudget
	}
	lo, hi := r.backoff.window(round)
	if r.attempts > quickRetries {
		lo, hi = max(lo, minSleep), max(hi, minSleep)
	}
	shift := max(hint, lo) - lo // a server's hint moves the whole window up
	if r.freeHints {
		r.free += shift
	}
	left, limit := r.timeLeft(now)
	if lo+shift >= left {
		return 0, limit
	}
	latest := left - 1 - min(took, (left-1-lo-shift)/2)
	wait := span.Draw(lo+shift, min(span.Add(hi, shift), latest))
	r.spent = span.Add(r.spent, wait-shift)
	return wait, goOn
}
