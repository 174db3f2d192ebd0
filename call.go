package rebound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/resume"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/wire"
)

// A call is one request's way through its attempts. Its methods are the steps
// of the loops in RoundTrip and download.resume.
type call struct {
	retrier
	base http.RoundTripper
	body replay.Body

	maybeApplied bool

	first    attempt
	download *download // nil if the response is not to be resumed
}

// allocCall makes all that a success needs in one allocation.
func allocCall(resumable, write bool) *call {
	if write {
		both := new(struct {
			call  call
			trace wire.Trace
		})
		both.call.first.trace = &both.trace
		return &both.call
	}
	if !resumable {
		return new(call)
	}
	both := new(struct {
		call     call
		download download
	})
	both.call.download = &both.download
	return &both.call
}

func (t *Transport) newCall(req *http.Request) (*call, error) {
	ctx := req.Context()
	p := t.Policy.editedBy(ctx)
	if err := p.validate(); err != nil {
		return nil, err
	}
	base := t.base()
	switch {
	case req.URL == nil:
		return nil, errors.New("rebound: nil Request.URL")
	case base == http.RoundTripper(t):
		return nil, errors.New("rebound: the Transport is its own Base; one that replaces http.DefaultTransport needs Base set to the old one")
	}
	c := allocCall(!p.DisableResume && resume.Repeatable(req), !safety.ReadOnly(req.Method))
	c.policy, c.ctx, c.req, c.base, c.start = p, ctx, req, base, time.Now()
	if err := ctx.Err(); err != nil {
		return nil, c.withCause(err)
	}
	if !t.DisableThrottle {
		c.throttle = &t.throttle
	}
	c.body.Init(req, p.bufferLimit())
	return c, nil
}

// send makes the next attempt.
func (c *call) send(req *http.Request) *attempt {
	c.attempts++
	a, began := &c.first, c.start
	if c.attempts > 1 {
		a, began = new(attempt), time.Now()
	}
	a.run(c, req, began)
	return a
}

// judge returns the verdict on a finished attempt.
func (c *call) judge(a *attempt) Verdict {
	var v Verdict
	if a.err == nil {
		v = c.policy.responseVerdict(c.req, a.resp)
		switch status := a.resp.StatusCode; {
		case !c.maybeApplied:
		case status == http.StatusConflict && safety.Keyed(c.req.Header):
			v.Retry, v.Safe = !forbidsRetry(a.resp.Header), true
		case (status == http.StatusPreconditionFailed || status == http.StatusConflict) && safety.Conditional(c.req):
			a.discard()
			a.resp, a.err = nil, fault.After(fault.Status(status), c.failure)
			return Verdict{Retry: true}
		}
	} else if ended := c.ended(); ended != nil {
		a.err = ended
		return Verdict{Retry: true} // leaves it to plan to stop, and to giveUp to say why
	} else {
		v = c.errorVerdict(a)
	}
	if c.policy.Classify != nil && (a.resp == nil || !safety.NeverRetried(a.resp.StatusCode)) {
		v = c.classify(a, v)
	}
	if v.Retry && a.trace != nil && (a.resp == nil && !a.trace.Unprocessed(a.err) || a.resp != nil && !safety.NotHandled(a.resp.StatusCode)) {
		c.maybeApplied = true
	}
	if !v.Retry && a.resp != nil && c.throttle != nil {
		c.throttle.Earn(c.req.URL, c.attempts)
	}
	return v
}

func (c *call) errorVerdict(a *attempt) Verdict {
	v := Verdict{
		// A failing request body can return the very errors that a network does.
		Retry: !c.body.Failed() && c.policy.transient(a.err),
		Safe:  a.trace.Unprocessed(a.err) || c.policy.idempotent(c.req),
	}
	if refused, ok := fault.ConnectStatus(a.err); ok {
		v.After = refused.After
	}
	return v
}

// classify lets the policy edit v, and look into the response's body.
func (c *call) classify(a *attempt, v Verdict) Verdict {
	if resp := a.resp; resp != nil {
		body := resp.Body
		resp.Body = http.NoBody
		if ahead := a.lookahead(); ahead != nil {
			body, resp.Body = ahead, io.NopCloser(ahead.preview(budgetedBody{a}))
		}
		defer func() { resp.Body = body }()
	}
	c.policy.Classify(c.event(a.resp, a.err), &v)
	return v
}

// deliver returns the response, if any, of an attempt that needs no retry.
func (c *call) deliver(a *attempt) *http.Response {
	if c.download != nil && a.body != nil && resume.Possible(a.resp) {
		c.download.start(c, a.resp)
	}
	return a.resp
}

// prepareRetry does all that lies between the failed attempt a and the next.
// If it returns a reason to give up instead, a's response is still whole.
func (c *call) prepareRetry(a *attempt, v Verdict) (Event, Reason) {
	e := c.event(a.resp, a.err)
	if reason := c.plan(&e, v, c.body.Hold()); reason != "" {
		return e, reason
	}
	ahead := a.lookahead()
	ahead.readOff()
	if reason := c.wait(e); reason != "" {
		return e, reason
	}
	left, _ := c.timeLeft()
	ahead.await(c.ctx, left/2)
	if err := c.rewind(); err != nil {
		e.Err = fault.After(err, c.failure)
		return e, ReasonBody
	}
	if c.ended() != nil {
		return e, reasonCanceled
	}
	a.discard()
	return e, ""
}

// rewind readies the request body for another attempt. That can mean waiting
// for the last attempt's Read to return, which gets no longer than an attempt.
func (c *call) rewind() error {
	ctx, cancel := context.WithTimeout(c.ctx, min(c.policy.attemptTimeout(), c.budgetLeft()))
	defer cancel()
	return c.body.Rewind(ctx)
}
