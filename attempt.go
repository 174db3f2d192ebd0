package rebound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/wire"
)

// Attempt returns the number of the attempt that ctx belongs to, from 1: in
// the requests that a Transport's Base sees, and in the function that [Do]
// runs. Elsewhere it returns 0.
func Attempt(ctx context.Context) int {
	n, _ := ctx.Value(attemptKey{}).(int)
	return n
}

type attemptKey struct{}

// attemptContext is the context that Base sees.
type attemptContext struct {
	context.Context
	number int
	hooks  *httptrace.ClientTrace // nil if the caller's are not replaced
}

func (c *attemptContext) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return c.number
	case editsKey:
		return nil // they were meant for this request, not for those that Base makes
	}
	if c.hooks != nil && key == wire.Key {
		return c.hooks
	}
	return c.Context.Value(key)
}

// An attempt is one call of Base. It lasts until its response body has been
// read or closed, and it is that body, as the caller sees it.
type attempt struct {
	call   *call
	ctx    attemptContext
	req    http.Request
	clock  watchdog
	budget time.Duration  // what was left of it when the attempt began
	trace  *wire.Trace    // nil for a read
	plain  io.ReadCloser  // the request body, if it is not wrapped
	reads  atomic.Int64   // of the request body, if it is
	upload *replay.Reader // nil if the request body needs no watching

	resp  *http.Response
	err   error
	body  io.ReadCloser // Base's; nil if the response has none to read
	ahead *lookahead    // nil until something reads the body before the caller

	readErr error // what ended the reading of body
	closed  atomic.Bool
}

// run sends req, and leaves either a response or an error in a.
func (a *attempt) run(c *call, req *http.Request, began time.Time) {
	a.call, a.clock.origin, a.ctx.number = c, began, c.attempts
	a.ctx.Context, a.clock.cancel = context.WithCancelCause(c.ctx)
	if !safety.ReadOnly(req.Method) {
		if a.trace == nil {
			a.trace = new(wire.Trace)
		}
		a.ctx.hooks = a.trace.Start(c.ctx, a)
	}
	a.req = *req.WithContext(&a.ctx)
	if a.upload = c.body.Attach(&a.req, a); a.upload == nil {
		a.plain = a.req.Body
	}

	a.budget = NoLimit // a default budget always outlasts the first attempt
	if c.attempts > 1 || c.policy.Budget != 0 {
		a.budget = c.budgetLeft()
	}
	a.clock.arm(0, a.headersDue(0))
	resp, err := c.base.RoundTrip(&a.req)
	uploaded, timeout := a.clock.endUpload()
	if c.policy.Budget == 0 {
		c.free += min(uploaded, a.clock.now())
	}

	if err == nil {
		err = checkResponse(req, resp)
	}
	if timeout != nil {
		// Base's error is only the echo of ours, and a response that came this
		// late has lost its context.
		err = timeout
	}
	if err != nil && errors.Is(context.Cause(&a.ctx), wire.ErrLooping) {
		err = wire.ErrLooping
	}
	if err != nil {
		if resp != nil && resp.Body != nil {
			_ = resp.Body.Close()
		}
		a.err = err
		a.release()
		return
	}
	a.accept(resp)
}

// checkResponse refuses what http.Client would, had it seen resp before us.
func checkResponse(req *http.Request, resp *http.Response) error {
	switch {
	case resp == nil:
		return errors.New("rebound: Base returned neither a response nor an error")
	case resp.Body == nil && resp.ContentLength > 0 && req.Method != http.MethodHead:
		return errors.New("rebound: Base returned a response with a length but no body")
	}
	return nil
}

// accept changes resp in place, because trailers land on the original.
func (a *attempt) accept(resp *http.Response) {
	a.resp, resp.Request = resp, a.call.req
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	// After a 101 the body is the connection itself, and outlives the context.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		a.release()
		return
	}
	a.body, resp.Body = resp.Body, a
	a.clock.body = a
}

// headersDue returns when the attempt times out, if an upload last progressed
// at the given time.
func (a *attempt) headersDue(progressed time.Duration) deadline {
	p, budget := a.call.policy, a.budget
	if p.Budget == 0 {
		budget = span.Add(budget, progressed)
	}
	if due := span.Add(progressed, p.attemptTimeout()); due < budget || budget == NoLimit {
		return deadline{due, timeoutError{attemptField, p.attemptTimeout()}}
	}
	return deadline{budget, timeoutError{budgetField, p.budget()}}
}

// Progress is called as Base reads the request body.
func (a *attempt) Progress(sent int64) {
	a.reads.Add(1)
	arrived := a.clock.now()
	if a.call.policy.AttemptTimeout == 0 {
		arrived += time.Duration(min(sent, 4<<20)/(16<<10)) * time.Second // for what may sit in buffers
	}
	a.clock.progress(arrived, a.headersDue(arrived))
}

// BodyRead is for wire.Trace.
func (a *attempt) BodyRead() int64 { return a.reads.Load() - replay.Unread(a.plain) }

// Abort is for wire.Trace.
func (a *attempt) Abort(err error) { a.clock.cancel(err) }

// release frees the attempt's timer, context and request body.
func (a *attempt) release() {
	a.clock.stop()
	if a.upload != nil {
		_ = a.upload.Close()
	}
}

// lookahead returns the reader that can run ahead of the caller in the
// response body, or nil if there is no body to read.
func (a *attempt) lookahead() *lookahead {
	if a.ahead == nil && a.body != nil {
		a.ahead = &lookahead{src: a}
		a.resp.Body = a.ahead
	}
	return a.ahead
}

// discard ends an attempt whose response, if it has one, goes to nobody.
func (a *attempt) discard() {
	if a.resp != nil {
		a.release() // first, or Close could wait on a Read that is blocked
		_ = a.resp.Body.Close()
	}
}
