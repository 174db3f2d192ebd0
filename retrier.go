package rebound

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/backoff"
	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/span"
)

// A retrier keeps the state that requests and Do share. It decides whether a
// call goes on or stops, and tells the hooks and logs.
type retrier struct {
	*config
	budget  budget.Budget
	req     *http.Request  // the caller's; nil in Do
	resumes *budget.Budget // of the call whose body this one resumes; else nil

	hedgeable    bool
	maybeApplied bool
	hedges       atomic.Int32 // counted on their own goroutines
	attempts     int
	failovers    int           // attempts that followed no wait
	excused      int           // attempts that the Limiter's own mistakes cost
	waited, held time.Duration // as in Event
	comeBack     time.Duration // when, from the start, a new call is worth making
	failure      error         // the latest, for the errors that mention it
}

// fitted returns the waits that fit the call's time, and the factor by which they have shrunk.
func (r *retrier) fitted() (backoff.Backoff, float64) {
	return r.waits.Fit(min(r.budgetLimit.Duration, r.budget.UntilDeadline(r.budget.Start())))
}

func (r *retrier) backoff() *backoff.Backoff {
	b, _ := r.fitted()
	return &b
}

func (r *retrier) resuming() bool { return r.resumes != nil }

// begin returns why the call must not be made, if there is a reason, and an
// outcome to conclude it with.
func (r *retrier) begin(invalid error) (*outcome, Reason) {
	switch {
	case invalid != nil:
		o := new(outcome)
		o.Err = invalid
		return o, ReasonPermanent
	case r.budget.Context().Err() != nil:
		return new(outcome), reasonEnded
	}
	return nil, goOn
}

// record notes a judged attempt, and reports it.
func (r *retrier) record(o *outcome) {
	r.note(o)
	r.excuse(o)
	if r.policy.OnAttempt != nil {
		tell(r.policy.OnAttempt, r.event(o))
	}
}

func (r *retrier) note(o *outcome) {
	r.comeBackIn(o.After)
	r.maybeApplied = r.maybeApplied || o.applied
	if !o.Retry || o.OverBudget {
		return
	}
	if ended := r.budget.Ended(); ended == nil || !errors.Is(o.Err, ended) {
		r.failure = o.failure()
	}
}

// excuse gives back the attempt, and its time, if the Limiter provoked its refusal.
func (r *retrier) excuse(o *outcome) {
	if !o.provoked || r.excused == r.excuses {
		return
	}
	if r.excused++; r.budgetLimit.Elastic {
		r.budget.Excuse(o.Took)
	}
}

func (r *retrier) comeBackIn(d time.Duration) {
	if r.comeBack = 0; d > 0 {
		r.comeBack = span.Add(time.Since(r.budget.Start()), d)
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
	case o.OverBudget:
		return ReasonBudget
	case r.budget.Ended() != nil:
		return reasonEnded
	case !o.Safe:
		return ReasonUnsafe
	case r.exhausted():
		return ReasonAttempts
	}
	return goOn
}

func (r *retrier) exhausted() bool { return r.waits.Exhausted(r.attempts - r.excused) }

// round returns the number of the round of attempts that has just ended, from 1.
func (r *retrier) round() int { return max(r.attempts-r.failovers-r.excused, 1) }

// delay draws the wait after a round of attempts, or returns why none fits.
// hinted is the part of it that the hint added.
func (r *retrier) delay(hint, took time.Duration, now time.Time) (wait, hinted time.Duration, stop Reason) {
	if hint > r.longestHint {
		return 0, 0, ReasonBudget
	}
	next := r.backoff().Next(r.round(), r.attempts, hint)
	if r.freeHints {
		r.budget.Excuse(next.Hinted)
	}
	wait, ok := next.Draw(r.budget.TimeLeft(now), took)
	if !ok {
		return 0, 0, r.firstLimit(now)
	}
	return wait, next.Hinted, goOn
}

// announce reports the retry that follows o.
func (r *retrier) announce(o *outcome, wait time.Duration) {
	e := r.event(o)
	e.Wait = wait
	r.log(slog.LevelInfo, "rebound: retrying", e)
	tell(r.policy.OnRetry, e)
}

// sleep waits for d, unless the call would have no time left after it. It adds
// the time to a total.
func (r *retrier) sleep(d time.Duration, total *time.Duration) Reason {
	// A slow hook may have used up the time that d was drawn to fit.
	if stop := r.outOfTime(d); stop != goOn {
		return stop
	}
	defer addTime(total, time.Now())
	r.budget.Sleep(d)
	return r.outOfTime(0)
}

// addTime adds the time since start to a total. It is meant for defer.
func addTime(total *time.Duration, start time.Time) { *total += time.Since(start) }

// outOfTime returns why the call cannot go on after d more, if it cannot.
func (r *retrier) outOfTime(d time.Duration) Reason {
	if r.budget.Ended() != nil {
		return reasonEnded
	}
	if now := time.Now(); d >= r.budget.TimeLeft(now) {
		return r.firstLimit(now)
	}
	return goOn
}

// firstLimit returns which ends first, the budget or the caller's deadline.
func (r *retrier) firstLimit(now time.Time) Reason {
	if r.budget.UntilDeadline(now) < r.budget.Left(now) {
		return ReasonDeadline
	}
	return ReasonBudget
}

// timeout returns how long an attempt that begins now can wait for an answer.
func (r *retrier) timeout(now time.Time) time.Duration {
	return min(r.budget.TimeLeft(now), r.exchange.AttemptTimeout.Duration)
}

// connectLimit returns how long an attempt that could go to another endpoint
// waits for a connection, or zero for as long as for its answer. In the second
// half of a call it stays, since the network may be slow to all of them.
func (r *retrier) connectLimit(now time.Time) time.Duration {
	limit := min(max(r.timeout(now)/4, 500*time.Millisecond), 3*time.Second)
	if now.Sub(r.budget.Start())+limit > r.budget.TimeLeft(now)-limit {
		return 0
	}
	return limit
}

// claim describes an attempt's request to the Limiter. previous is the permit of
// the attempt before it, and may be nil.
func (r *retrier) claim(req *http.Request, previous *limit.Permit, now time.Time) limit.Claim {
	c := limit.Claim{
		Key: r.policy.Limiter.key(req), Host: endpoint.Host(req.URL), Path: r.req.URL.Path, Since: cmp.Or(r.resumes, &r.budget).Start(),
		Within: r.budget.UntilDeadline(now), Previous: previous, Cancel: r.budget.Cancel(), Log: r,
	}
	if !r.budget.SparesQueue(r.attempts == 0) {
		c.Within = min(c.Within, r.budget.Left(now))
	}
	if r.attempts > 0 && c.Within != NoLimit {
		c.Within -= time.Millisecond // past the deadline, the last response could not be returned
	}
	return c
}

// countQueued divides the time in the Limiter's queue into backoff, of which so
// much was due, and the rest.
func (r *retrier) countQueued(queued, backoff time.Duration) {
	held := max(queued-backoff, 0)
	r.held, r.waited = r.held+held, r.waited+queued-held
	if r.budget.SparesQueue(r.attempts == 0) {
		r.budget.Excuse(held)
	}
}

// LimitChanged is for limit.Log.
func (r *retrier) LimitChanged(c limit.Change) {
	change := Change{Kind: ChangeLimit, Host: c.Host, For: c.Pause, Rate: c.Rate, InFlight: c.InFlight}
	if c.Pause > 0 {
		change.Kind = ChangePaused
	}
	r.changed(change)
}

// StoreFailed is for limit.Log.
func (r *retrier) StoreFailed(err error) {
	r.log(slog.LevelWarn, "rebound: the Limiter's Store failed, so it goes on alone", Event{Request: r.req, Err: err})
}

// conclude reports the end of a call, and returns its error. That is nil if the
// caller gets last's response, or its value. Every way out of a call leads here.
func (r *retrier) conclude(last *outcome, stop Reason) error {
	if stop == reasonAnswered && r.policy.OnDone == nil {
		return nil
	}
	e, err := r.event(last), last.Err
	switch stop {
	case reasonAnswered:
	case ReasonPermanent:
		e.Reason = stop
	default:
		e.Reason = stop
		err = r.giveUp(last, &e)
	}
	if !r.resuming() {
		tell(r.policy.OnDone, e)
	}
	return err
}

// giveUp ends a call whose failure might have passed. It corrects e if the
// caller stopped waiting.
func (r *retrier) giveUp(last *outcome, e *Event) error {
	failure := last.failure()
	switch ended := r.budget.Ended(); {
	case ended != nil:
		failure = fault.After(r.budget.WithCause(ended), r.failure)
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
	case last.OverBudget:
		failure = fault.After(failure, r.failure)
		e.Err = failure
	}
	level := slog.LevelWarn
	if e.Reason == ReasonDown && r.attempts == 0 {
		level = slog.LevelDebug // the Change has said so, once for all of them
	}
	r.log(level, "rebound: giving up", *e)
	tell(r.policy.OnGiveUp, *e)
	if e.Response != nil && !r.resuming() {
		return nil
	}
	return &Error{
		Reason: e.Reason, Attempts: r.attempts, Elapsed: e.Elapsed, Err: failure,
		After: max(r.comeBack-e.Elapsed, 0), MaybeApplied: r.maybeApplied,
	}
}

// event describes o, and the call so far.
func (r *retrier) event(o *outcome) Event {
	e := Event{
		Request:      r.req,
		Response:     o.Response,
		Err:          o.Err,
		Attempt:      r.attempts,
		Elapsed:      time.Since(r.budget.Start()),
		Resuming:     r.resuming(),
		Took:         o.Took,
		After:        o.After,
		Waited:       r.waited,
		Held:         r.held,
		MaybeApplied: r.maybeApplied || o.applied,
		Hedged:       o.hedged,
		Hedges:       int(r.hedges.Load()),
	}
	if o.from != nil {
		e.Response, e.Addr = cmp.Or(o.from.Shown(), o.Response), o.from.Steering().AddrPort()
	}
	if entry := o.target.Entry(); entry != nil {
		e.Endpoint = entry.Text
	}
	return e
}

func (r *retrier) log(level slog.Level, message string, e Event) {
	logs{r.policy.Slog, r.policy.Logger}.write(r.budget.Context(), level, message, e.LogValue)
}

// changed tells the logs and the hook of a change that this call has seen.
func (r *retrier) changed(c Change) {
	level := slog.LevelInfo
	if c.Kind == ChangeDown {
		level = slog.LevelWarn
	}
	logs{r.policy.Slog, r.policy.Logger}.write(r.budget.Context(), level, "rebound: change", c.logValue)
	if r.policy.OnChange != nil {
		r.policy.OnChange(c)
	}
}
