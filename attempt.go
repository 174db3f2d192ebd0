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
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
	"github.com/rebound/rebound/internal/wire"
)

// An attempt is one call of Base. It lasts until its response body has been
// read or closed, and it is that body, as the caller sees it. It reads its
// call, and writes nothing there.
type attempt struct {
	outcome
	call   *call
	ctx    attemptContext
	req    http.Request
	clock  watchdog.Watchdog
	budget time.Duration        // what was left of it when the attempt began
	upload *upload              // nil for a read without a body
	turn   *turn                // nil without a Limiter
	race   atomic.Pointer[race] // nil unless it was late enough to be hedged

	body    io.ReadCloser   // Base's; nil if the response has none to read
	ahead   *lookahead.Body // nil until something reads body before the caller
	readErr error           // what ended the reading of body
	closed  atomic.Bool

	probe   bool // its host is down
	alarmed bool // it may be hedged
}

// try makes the attempt that was admitted. Unless it is raced, that takes no
// other goroutine.
func (c *call) try() {
	a, began := c.next, c.now()
	if failed := c.last; failed != nil && c.onward.site != nil {
		// A failover does not wait for the read-off, which can end meanwhile.
		defer failed.discard()
		defer time.AfterFunc(lookahead.ReadOffTime, failed.discard).Stop()
	} else {
		failed.discard()
	}
	c.attempts++
	if delay := c.hedgeDelay(a, began); delay > 0 {
		a.alarmed = true
		a.clock.SetAlarm(delay)
		defer c.clearRace(a)
	}
	a.send(c.body, began)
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
	a.ctx.Context = a.clock.Watch(c.ctx, a)
}

// aim gives the attempt its own copy of the request.
func (a *attempt) aim(to target) {
	c := a.call
	a.site, a.probe = to.site, to.probe
	out := c.out
	if c.route != nil && c.whole != nil && a.entry() != c.home {
		out = c.whole
	}
	a.req = *out.WithContext(&a.ctx)
	if a.moved() {
		endpoint.Move(&a.req, c.own, a.site.entry)
	}
}

// moved reports whether the attempt goes to another endpoint than its URL's.
func (a *attempt) moved() bool { return a.site != nil && a.site.entry != a.call.own }

// send calls Base, and leaves either a response or an error in a.
func (a *attempt) send(body *replay.Body, began time.Time) {
	c := a.call
	a.attach(body)
	a.budget = c.budgetLeft(began)
	a.clock.Start(began, a.headersDue(0))
	resp, err := a.roundTrip()
	uploaded, timeout := a.clock.Answered()
	if a.took = a.clock.Now(); a.upload != nil && c.budget.elastic {
		a.upload.free = min(uploaded, a.took)
	}

	switch {
	case timeout != nil:
		// Base's error is only the echo of ours, and a response that came this
		// late has lost its context.
		err = timeout
		a.abandoned, a.overBudget = true, timeout == error(&c.budget) //nolint:errorlint // identity is meant
	case err == nil:
		err = checkResponse(&a.req, resp)
	case errors.Is(context.Cause(&a.ctx), wire.ErrStopped):
		err = context.Cause(&a.ctx)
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

// roundTrip calls Base. Where net/http is kept from resending a write, it makes
// the resends that are safe in its place.
func (a *attempt) roundTrip() (*http.Response, error) {
	c, u := a.call, a.upload
	if u == nil || !u.once || !c.transport.protocols.HideGetBody(c.base, &a.req) {
		return c.base.RoundTrip(&a.req)
	}
	req := &a.req
	for sends := 1; ; sends++ {
		req.GetBody = nil
		resp, err := c.base.RoundTrip(req)
		if err == nil || sends == wire.MaxSends || !u.leftOut(err) || u.source.Rewind(&a.ctx, NoLimit) != nil {
			return resp, err
		}
		u.trace.Forget()
		req = req.WithContext(&a.ctx) // a copy, since Base may still be reading the last
		u.attachBody(req)
	}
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
	a.call.transport.protocols.Record(&a.req, resp)
	if a.moved() {
		endpoint.MoveBack(resp, a.req.URL, a.site.entry, a.call.own)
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
	a.clock.GuardBody()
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

// sent tells an attempt from the break that a resume starts with.
func (a *attempt) sent() bool { return a.ctx.Context != nil }

// release frees the attempt's timer, context, request body and place.
func (a *attempt) release() {
	a.clock.Stop()
	a.upload.close()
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
