package rebound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/lookahead"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
	"github.com/rebound/rebound/internal/wire"
)

// An attempt is one call of Base. It lasts until its response body has been
// read or closed, and it is that body, as the caller sees it. It reads its
// call, and writes nothing there.
type attempt struct {
	outcome
	call    *call
	to      target
	alarmed bool                 // it may be hedged
	race    atomic.Pointer[race] // nil unless it was late enough to be hedged
	ctx     attemptContext
	req     http.Request
	clock   watchdog.Watchdog
	turn    *turn         // nil without a Limiter
	budget  time.Duration // what was left of it when the attempt began

	source *replay.Body
	trace  *wire.Trace    // nil for a read
	plain  io.ReadCloser  // the request body, if it is not wrapped
	upload *replay.Reader // or else its wrapper
	reads  atomic.Int64   // of upload

	body    io.ReadCloser   // Base's; nil if the response has none to read
	ahead   *lookahead.Body // nil until something reads body before the caller
	readErr error           // what ended the reading of body
	closed  atomic.Bool
}

// try makes the attempt that was admitted. Unless it is raced, that takes no
// other goroutine.
func (c *call) try() {
	a, began := c.next, c.now()
	if failed := c.last; c.onward.site != nil {
		// A failover does not wait for the read-off, which can end meanwhile.
		defer failed.discard()
		defer time.AfterFunc(lookahead.ReadOffTime, failed.discard).Stop()
	} else {
		failed.discard()
	}
	c.attempts++
	if delay := c.hedgeDelay(a, began); delay > 0 {
		a.alarmed = true
		a.clock.SetAlarm(delay, a)
		defer c.clearRace(a)
	}
	a.send(&c.body, began)
	if r := a.closeRace(); r != nil {
		c.settle(r, a)
		return
	}
	a.judge()
	c.last, c.next = a, nil
	c.learn(a)
}

// newAttempt returns the call's next attempt, whose clock has not started.
func (c *call) newAttempt() *attempt {
	a := &c.first
	if a.call != nil {
		a = new(attempt)
	}
	a.open(c, c.attempts+1)
	return a
}

func (a *attempt) open(c *call, number int) {
	a.call, a.ctx.number = c, number
	a.ctx.Context = a.clock.Watch(c.ctx)
}

// aim gives the attempt its own copy of the request.
func (a *attempt) aim(to target) {
	c := a.call
	a.to, a.entry = to, to.entry
	a.req = *c.out.WithContext(&a.ctx)
	if a.entry != c.own {
		endpoint.Move(&a.req, c.own, a.entry)
	}
	if !safety.ReadOnly(a.req.Method) {
		if a.trace == nil {
			a.trace = new(wire.Trace)
		}
		a.ctx.hooks = a.trace.Start(&a.ctx, a)
	}
}

// send calls Base, and leaves either a response or an error in a.
func (a *attempt) send(body *replay.Body, began time.Time) {
	c := a.call
	if a.source, a.upload = body, body.Attach(&a.req, a); a.upload == nil {
		a.plain = a.req.Body
	}
	a.budget = c.budgetLeft(began)
	a.clock.Start(began, a.headersDue(0))
	resp, err := c.base.RoundTrip(&a.req)
	uploaded, timeout := a.clock.Answered()
	if a.took = a.clock.Now(); c.budget.elastic {
		a.free = min(uploaded, a.took)
	}

	switch {
	case timeout != nil:
		// Base's error is only the echo of ours, and a response that came this
		// late has lost its context.
		err = timeout
		errors.As(timeout, &a.ranOut)
	case err == nil:
		err = checkResponse(&a.req, resp)
	case errors.Is(context.Cause(&a.ctx), wire.ErrLooping):
		err = wire.ErrLooping
	}
	if err == nil {
		a.accept(resp)
		return
	}
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
	a.err = err
	a.release()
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
	if own := a.call.own; a.entry != own {
		endpoint.MoveBack(resp, a.req.URL, a.entry, own)
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	// After a 101 the body is the connection itself, and outlives the context.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		a.release()
		return
	}
	a.body, resp.Body = resp.Body, a
	a.clock.Guard(a)
}

// headersDue returns when the attempt times out, if an upload last progressed
// at the given time.
func (a *attempt) headersDue(progressed time.Duration) watchdog.Deadline {
	c, budget := a.call, a.budget
	if c.budget.elastic {
		budget = span.Add(budget, progressed)
	}
	if due := span.Add(progressed, c.attemptTimeout.limit); due < budget || c.budget.limit == NoLimit {
		return watchdog.Deadline{At: due, Err: &c.attemptTimeout}
	}
	return watchdog.Deadline{At: budget, Err: &c.budget}
}

// Progress is called as Base reads the request body.
func (a *attempt) Progress(sent int64) {
	// Socket buffers take this much at once, and a slow server reads it at this rate.
	const buffered, perSecond = 4 << 20, 16 << 10
	a.reads.Add(1)
	arrives := a.clock.Now()
	if a.call.attemptTimeout.elastic {
		arrives += time.Duration(min(sent, buffered)/perSecond) * time.Second
	}
	a.clock.Progress(arrives, a.headersDue(arrives))
}

// BodyRead is for wire.Trace.
func (a *attempt) BodyRead() int64 { return a.reads.Load() - replay.Unread(a.plain) }

// Abort ends the attempt, from any goroutine.
func (a *attempt) Abort(cause error) { a.clock.Cancel(cause) }

// sent tells an attempt from the break that a resume starts with.
func (a *attempt) sent() bool { return a.ctx.Context != nil }

// release frees the attempt's timer, context, request body and place.
func (a *attempt) release() {
	a.clock.Stop()
	if a.upload != nil {
		_ = a.upload.Close()
	}
	a.turn.end()
}

// discard ends an attempt whose response, if it has one, goes to nobody. a may be nil.
func (a *attempt) discard() {
	if a == nil || !a.sent() {
		return
	}
	a.release() // first, or Close could wait on a Read that is blocked
	if a.resp != nil {
		_ = a.resp.Body.Close()
	}
	a.turn.release()
}
