package rebound

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
)

// An outcome is what came of one attempt, of a request or in Do.
type outcome struct {
	resp  *http.Response
	shown *http.Response // what hooks get in its place, once it is being read off
	err   error
	Verdict
	site *site         // where it went; nil if the call has no route
	took time.Duration // up to its headers

	sign        hosts.Sign // what it shows of its host
	abandoned   bool       // it failed only in that we stopped waiting
	overBudget  bool       // the Budget cut it short
	interrupted bool       // by the end of the caller's context
	declined    bool       // it is a write whose status says that no work was done
	applied     bool       // it is a write that failed, and may have run
	doubtful    bool       // it is a write whose refusal may be an earlier attempt's doing
	hedged      bool
}

// entry returns the endpoint that the attempt went to, or nil.
func (o *outcome) entry() *endpoint.Entry {
	if o.site == nil {
		return nil
	}
	return o.site.entry
}

func (o *outcome) succeeded() bool {
	return !o.Retry && o.err == nil && (o.resp == nil || o.resp.StatusCode < http.StatusBadRequest)
}

// failure returns a failed outcome as an error.
func (o *outcome) failure() error {
	switch {
	case o.err != nil:
		return o.err
	case o.resp != nil:
		return fault.Status(o.resp.StatusCode)
	}
	return errRejected
}

// errRejected is the failure of a function that returned no error.
var errRejected = errors.New("the result was rejected by Classify")

// judge fills in the outcome of a finished attempt.
func (a *attempt) judge() {
	if a.err != nil {
		a.judgeError()
	} else {
		a.judgeResponse()
	}
	a.applied = a.mayHaveRun()
	if a.call.policy.Classify != nil && !a.interrupted && !a.doubtful && (a.resp == nil || !safety.NeverRetried(a.resp.StatusCode)) {
		a.classify()
		a.applied = a.mayHaveRun()
	}
	if a.resp != nil && !a.Retry && a.sign == hosts.Nothing && a.resp.StatusCode < http.StatusInternalServerError {
		a.sign = hosts.Answered
	}
	a.turn.report(a.call.ctx, &a.outcome)
}

func (a *attempt) judgeError() {
	c := a.call
	a.Safe = a.upload.unprocessed(a.err) || c.idempotent(c.req)
	if ended := c.ended(); ended != nil {
		if a.interrupted = true; errors.Is(ended, context.DeadlineExceeded) {
			a.sign, a.abandoned = hosts.Failed, true // a black hole shows in no other way
		}
		return
	}
	// A failing request body can return the very errors that a network does.
	a.Retry = !a.upload.failed() && c.transient(a.err)
	if refused, ok := fault.ConnectStatus(a.err); ok {
		a.After, a.sign = refused.After, statusSign(refused.Status)
	} else if a.Retry && fault.TimedOut(a.err) {
		a.sign = hosts.Failed
	} else if a.Retry {
		a.sign = hosts.Refused
	}
}

func (a *attempt) judgeResponse() {
	c, status := a.call, a.resp.StatusCode
	a.declined = safety.NotHandled(status) || status == http.StatusServiceUnavailable && a.declinedWith503()
	a.Verdict, a.sign = c.statusVerdict(c.req, a.resp, a.declined), statusSign(status)
	switch {
	case !c.maybeApplied && !a.upload.repeated():
	case status == http.StatusConflict && safety.Keyed(c.req.Header):
		// An earlier attempt with this key is still running.
		a.Retry, a.Safe = !forbidsRetry(a.resp.Header), true
	case (status == http.StatusPreconditionFailed || status == http.StatusConflict) && safety.Conditional(c.req):
		a.doubtful = true
	}
}

// declinedWith503 looks into a 503 for whether it came before a write's work.
func (a *attempt) declinedWith503() bool {
	if safety.ReadOnly(a.req.Method) {
		return false
	}
	now := time.Now()
	_, hinted := RetryAfter(a.resp.Header, now)
	delay := a.took - a.upload.ended()
	left, _ := a.call.timeLeft(now)
	a.upload.source.Hold() // or an upload that goes on meanwhile could outgrow its copy
	a.readOff()
	page := a.ahead.Peek(a.call.ctx, safety.PageSize, span.Add(left, a.upload.freeTime())/2)
	return safety.Unavailable{Response: a.resp, Page: page, Delay: delay, Hinted: hinted}.Declined()
}

// classify lets the policy edit the verdict, and look into the response's body.
func (a *attempt) classify() {
	if resp := cmp.Or(a.shown, a.resp); resp != nil {
		preview := io.ReadCloser(http.NoBody)
		if ahead := a.lookahead(); ahead != nil {
			preview = io.NopCloser(ahead.Preview(a.call.ctx, budgetedBody{a}, a.budgetLeft()))
		}
		defer swapBody(resp, preview)()
	}
	a.call.policy.Classify(a.call.event(&a.outcome), &a.Verdict)
}

// mayHaveRun reports whether a write failed in a way that leaves that open.
func (a *attempt) mayHaveRun() bool {
	switch {
	case a.upload == nil || safety.ReadOnly(a.req.Method):
		return false
	case a.resp == nil:
		return !a.upload.unprocessed(a.err)
	case a.upload.repeated() && !a.succeeded():
		return true
	}
	status := a.resp.StatusCode
	if a.declined || safety.NotHandled(status) || status == http.StatusNotImplemented {
		return false
	}
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout ||
		a.Retry && !a.Safe
}
