// Package exchange makes one call of Base, under its timeouts. It reports facts,
// and judges nothing.
package exchange

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/lookahead"
	"github.com/rebound/rebound/internal/pool"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
	"github.com/rebound/rebound/internal/wire"
)

// An Exchange is one request and its response. It lasts until the response body
// has been read or closed. Open, Prepare and Send are called in that order, and once.
type Exchange struct {
	ctx      attemptContext
	req      http.Request
	timeouts timeouts
	upload   *upload // nil for most reads, which need not pay for its size
	body     body

	bufferLimit int64

	resp  *http.Response
	ahead *lookahead.Body // nil until something reads the body before the caller
	shown *http.Response  // nil until Drain
}

// A Result is what came of an Exchange: a response or an error.
type Result struct {
	Response *http.Response
	Err      error

	Began   time.Time
	Took    time.Duration // up to its headers, or the end of what was buffered
	Excused time.Duration // the part of that which the budget is not charged for

	TimedOut   bool // we stopped waiting, and Err is the limit that it passed
	OverBudget bool // that limit is the budget
	BodyFailed bool // the request body returned an error of its own

	// These are known only of a write.
	Unprocessed bool // it failed, and provably had no effect
	Repeated    bool // net/http resent it after a send that may have been applied
}

// Open readies x as a call's attempt with the given number. It may be cancelled from then on.
func (x *Exchange) Open(c *Config, b *budget.Budget, number int, hedge bool) {
	x.timeouts.config, x.timeouts.budget, x.body.timeouts = c, b, &x.timeouts
	x.ctx.Context, x.ctx.number, x.ctx.hedge = x.timeouts.Watch(b.Context()), number, hedge
}

// Opened reports whether Open was called.
func (x *Exchange) Opened() bool { return x.config() != nil }

func (x *Exchange) config() *Config { return x.timeouts.config }

// Context returns the context that Base sees.
func (x *Exchange) Context() context.Context { return &x.ctx }

// Steering returns what passes between x and a Pool in Base.
func (x *Exchange) Steering() *pool.Steering { return &x.ctx.steering }

// Prepare returns x's own shallow copy of req, which may be changed until Send.
func (x *Exchange) Prepare(req *http.Request) *http.Request {
	x.req = *req.WithContext(&x.ctx)
	return &x.req
}

// WhenLate has a told, on a goroutine of its own, if Send takes longer than d.
// It is called before Send, and a may hear just after Send has returned.
func (x *Exchange) WhenLate(d time.Duration, a watchdog.Alarm) { x.timeouts.SetAlarm(d, a) }

// ConnectWithin makes Send fail if Base looks for a connection for longer than d.
func (x *Exchange) ConnectWithin(d time.Duration) { x.timeouts.connect = d }

// Buffer makes Send read a 2xx body of up to limit bytes, and fail if that breaks.
func (x *Exchange) Buffer(limit int64) { x.bufferLimit = limit }

// WhenOver has e told of the end of x. It is called before Send.
func (x *Exchange) WhenOver(e Ender) { x.body.ender = e }

// Send calls base, with the next body of source.
func (x *Exchange) Send(base http.RoundTripper, source *replay.Body, now time.Time) Result {
	r := Result{Began: now}
	if x.traced() || safety.HasBody(&x.req) {
		x.upload = &upload{timeouts: &x.timeouts, source: source}
		x.upload.attach(&x.req)
		x.body.upload = x.upload
	}
	x.timeouts.start(r.Began)
	resp, err := x.roundTrip(base)
	responded := err == nil && resp != nil
	if responded && bufferable(&x.req, resp, x.bufferLimit) {
		err = buffer(&x.ctx, &x.timeouts, resp, x.bufferLimit)
	}
	took, timeout := x.timeouts.answered()
	r.Took, r.Excused, r.BodyFailed = took, x.timeouts.excused, source.Failed()

	switch {
	case timeout != nil:
		// Base's error is only the echo of ours, and a response that came this
		// late has lost its context.
		err, r.TimedOut, r.OverBudget = timeout, true, timeout == error(x.timeouts.budget.Limit()) //nolint:errorlint // identity is meant
	case err == nil:
		err = checkResponse(&x.req, resp)
	case errors.Is(context.Cause(&x.ctx), wire.ErrStopped):
		err = context.Cause(&x.ctx)
	}
	if err == nil {
		x.accept(resp)
		r.Response, r.Repeated = resp, !safety.ReadOnly(x.req.Method) && x.upload.trace.Repeated()
		return r
	}
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
	x.body.release()
	r.Err, r.Unprocessed = fault.WithoutAdvice(err), !responded && x.upload.unprocessed(err)
	return r
}

// traced reports whether x has to see what Base does with its connections. Writes
// must know which one a read retires.
func (x *Exchange) traced() bool {
	return !safety.ReadOnly(x.req.Method) || x.req.Close || x.timeouts.connect > 0
}

// roundTrip calls base, with a trace if it needs one. Where net/http is kept from
// resending one, it makes the resends that are safe in its place.
func (x *Exchange) roundTrip(base http.RoundTripper) (*http.Response, error) {
	req, u := &x.req, x.upload
	if !x.traced() {
		return base.RoundTrip(req)
	}
	once := !x.config().AssumeIdempotent && !safety.Idempotent(req.Method, req.Header)
	if x.ctx.hooks = u.trace.Start(req, u, x.config().Conns, once); once {
		req.Header, x.ctx.steering.Once = safety.HideBlankKeys(req.Header), &u.trace
	}
	if !once || !x.config().Conns.HideGetBody(base, req) {
		if bare, ok := base.(*http.Transport); ok && once {
			return wire.Send(&u.trace, bare, req, nil)
		}
		return base.RoundTrip(req)
	}
	for sends := 1; ; sends++ {
		req.GetBody = nil
		resp, err := base.RoundTrip(req)
		if err == nil || sends == wire.MaxSends || !u.trace.LeftOut(err) || u.source.Rewind(&x.ctx, span.Forever) != nil {
			return resp, err
		}
		u.trace.Forget()
		req = req.WithContext(&x.ctx) // a copy, since base may still be reading the last
		u.attach(req)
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
func (x *Exchange) accept(resp *http.Response) {
	x.resp = resp
	x.config().Conns.Answered(&x.req, resp)
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	// After a 101 the body is the connection itself, and outlives the context.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		x.body.release()
		return
	}
	x.body.src, resp.Body = resp.Body, &x.body
	x.timeouts.GuardBody(&x.body)
}

// HasBody reports whether a response came, with a body to read.
func (x *Exchange) HasBody() bool { return x.body.src != nil }

// Uploaded reports whether Base has finished with the request body.
func (x *Exchange) Uploaded() bool { return x.upload.finished() }

// UploadTime returns the time from Began until the last of a write was sent.
func (x *Exchange) UploadTime() time.Duration { return x.upload.endedAt() }

// Preview returns a reader of the start of the response body. The caller still
// gets every byte.
func (x *Exchange) Preview() io.ReadCloser {
	if !x.HasBody() {
		return http.NoBody
	}
	return io.NopCloser(x.lookahead().Preview(x.timeouts.budget.Context(), budgetedBody{&x.body}, x.timeouts.budgetLeft()))
}

// Peek drains the response, and returns as many of its first n bytes as come at once.
// all says that none of them is missing.
func (x *Exchange) Peek(n int) (start []byte, all bool) {
	if x.upload != nil {
		x.upload.source.Hold() // or an upload that goes on meanwhile could outgrow its copy
	}
	x.Drain()
	b := x.timeouts.budget
	return x.ahead.Peek(b.Context(), n, min(x.timeouts.budgetLeft(), b.UntilDeadline(time.Now()))/2)
}

// Drain starts to read a failed response, which saves its connection. It may
// yet go to the caller, whole.
func (x *Exchange) Drain() {
	if !x.HasBody() || x.shown != nil {
		return
	}
	shown := *x.resp
	shown.Trailer = shown.Trailer.Clone()
	x.shown = &shown
	x.lookahead().Drain()
}

// AwaitDrain gives Drain the rest of its time, but no more than limit.
func (x *Exchange) AwaitDrain(limit time.Duration) {
	if x.shown != nil {
		x.ahead.Await(x.timeouts.budget.Context(), limit)
	}
}

// Shown returns a copy of a response that is being drained, or else nil. Hooks
// get that in its place, since reaching the end writes the trailers.
func (x *Exchange) Shown() *http.Response { return x.shown }

func (x *Exchange) lookahead() *lookahead.Body {
	if x.ahead == nil {
		x.ahead = lookahead.New(&x.body)
		x.resp.Body = x.ahead
	}
	return x.ahead
}

// Cancel ends x's context with a cause. Any goroutine may call it.
func (x *Exchange) Cancel(cause error) { x.timeouts.Cancel(cause) }

// Discard ends an exchange whose response, if it has one, goes to nobody.
func (x *Exchange) Discard() {
	if !x.Opened() {
		return
	}
	x.body.release() // first, or Close could wait on a Read that is blocked
	if x.resp != nil {
		_ = x.resp.Body.Close()
	}
}
