package rebound

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"time"

	"go.uber.org/zap"
)

// A moment is a point in a call that hooks and logs can hear of.
type moment int

const (
	attempted moment = iota
	retrying
	givingUp
	done
)

// event describes o, and the call so far.
func (r *retrier) event(o *outcome) Event {
	e := Event{
		Request:      r.req,
		Response:     cmp.Or(o.shown, o.resp),
		Err:          o.err,
		Attempt:      r.attempts,
		Elapsed:      time.Since(r.start),
		Resuming:     r.resuming,
		Took:         o.took,
		After:        o.After,
		Waited:       r.waited,
		Held:         r.held,
		MaybeApplied: r.maybeApplied || o.applied,
		Hedged:       o.hedged,
		Hedges:       int(r.hedges.Load()),
	}
	if entry := o.entry(); entry != nil {
		e.Endpoint = entry.Text
	}
	return e
}

func (r *retrier) retryEvent(o *outcome, wait time.Duration) Event {
	e := r.event(o)
	e.Wait = wait
	return e
}

// report tells the logs and the hook that listen for a moment.
func (r *retrier) report(m moment, e Event) {
	var hook func(Event)
	switch m {
	case attempted:
		hook = r.policy.OnAttempt
	case retrying:
		hook = r.policy.OnRetry
		r.log(slog.LevelInfo, "rebound: retrying", e)
	case givingUp:
		hook = r.policy.OnGiveUp
		r.log(slog.LevelWarn, "rebound: giving up", e)
	case done:
		hook = r.policy.OnDone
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

// log writes to both logs. The level is info or warn.
func (r *retrier) log(level slog.Level, message string, e Event) {
	// Decoders that fill nil pointers leave loggers that have nothing behind them.
	if l := r.policy.Slog; l != nil && l.Handler() != nil && l.Enabled(r.ctx, level) {
		l.LogAttrs(r.ctx, level, message, e.LogValue().Group()...)
	}
	if r.policy.Logger == nil || r.policy.Logger.Core() == nil {
		return
	}
	zapLevel := zap.InfoLevel
	if level == slog.LevelWarn {
		zapLevel = zap.WarnLevel
	}
	if entry := r.policy.Logger.Check(zapLevel, message); entry != nil {
		var fields []zap.Field
		for _, attr := range e.LogValue().Group() {
			fields = append(fields, zap.Any(attr.Key, attr.Value.Any()))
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
