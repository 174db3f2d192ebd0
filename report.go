package rebound

import (
	"cmp"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// A moment is a point in a call that hooks and logs can hear of.
type moment int

const (
	retrying moment = iota
	givingUp
)

// event describes o, and the call so far.
func (r *retrier) event(o *outcome) Event {
	return Event{
		Request:  r.req,
		Response: cmp.Or(o.shown, o.resp),
		Err:      o.err,
		Attempt:  r.attempts,
		Elapsed:  time.Since(r.start),
		Resuming: r.resuming,
	}
}

func (r *retrier) retryEvent(o *outcome, wait time.Duration) Event {
	e := r.event(o)
	e.Wait = wait
	return e
}

// report tells the log and the hook that listen for a moment.
func (r *retrier) report(m moment, e Event) {
	var hook func(Event)
	switch m {
	case retrying:
		hook = r.policy.OnRetry
		r.log(zapcore.InfoLevel, "rebound: retrying", e)
	case givingUp:
		hook = r.policy.OnGiveUp
		r.log(zapcore.WarnLevel, "rebound: giving up", e)
	}
	if hook == nil {
		return
	}
	if e.Response != nil {
		// The body may yet go to the caller, so no hook gets to consume it.
		defer swapBody(e.Response, http.NoBody)()
	}
	hook(e)
}

func (r *retrier) log(level zapcore.Level, message string, e Event) {
	if r.policy.Logger == nil {
		return
	}
	if entry := r.policy.Logger.Check(level, message); entry != nil {
		attrs := e.LogValue().Group()
		fields := make([]zap.Field, len(attrs))
		for i, attr := range attrs {
			fields[i] = zap.Any(attr.Key, attr.Value.Any())
		}
		entry.Write(fields...)
	}
}

// swapBody gives resp another body, until the function that it returns is called.
func swapBody(resp *http.Response, other io.ReadCloser) (restore func()) {
	body := resp.Body
	resp.Body = other
	return func() { resp.Body = body }
}
