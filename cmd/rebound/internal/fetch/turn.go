package fetch

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound"
)

// A turn is a Client's fetch. It stands between the shared Transport and the
// fetch's own Sender.
type turn struct {
	*fetch
	Request
	cancel context.CancelCauseFunc

	timer        *time.Timer  // for -m
	sends        atomic.Int32 // a download that was left behind may still resume
	status       int
	maybeApplied bool
}

type turnKey struct{}

// A turnBase hands each attempt to its turn.
type turnBase struct{}

func (turnBase) RoundTrip(req *http.Request) (*http.Response, error) {
	return req.Context().Value(turnKey{}).(*turn).send(req)
}

// A veto is an error of OnSend.
type veto struct{ error }

func (t *turn) send(req *http.Request) (*http.Response, error) {
	if err := t.OnSend(t.last.plainWrite); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, rebound.Permanent(veto{err})
	}
	if t.sends.Add(1) == 1 {
		if t.limits.start = time.Now(); t.maxTime > 0 {
			t.timer = time.AfterFunc(t.maxTime, func() { t.cancel(t.outOfTime()) })
		}
	}
	return timedBase{t.sender, t.attemptTime}.RoundTrip(req)
}

func (t *turn) attempted(e rebound.Event) {
	if e.Resuming || errors.As(e.Err, new(veto)) {
		return
	}
	if t.status = 0; e.Response != nil {
		t.status = e.Response.StatusCode
	}
	if !t.last.plainWrite {
		return
	}
	// The library's rule, by which a 500 too may follow the work. A person reads the
	// status of one request, but a batch is run again unread.
	t.maybeApplied = t.maybeApplied || e.MaybeApplied
	if failed := t.status == 0 || t.status >= http.StatusBadRequest; failed && !t.maybeApplied && !t.last.applied {
		t.OnTurnedDown()
	}
}

func (t *turn) outcome(err error) Outcome {
	if t.timer != nil {
		t.timer.Stop()
	}
	last, sends := t.last, int(t.sends.Load())
	if t.maybeApplied {
		last.sent.Store(true)
	}
	o := Outcome{Err: last.warned(err), Status: t.status, Attempts: max(sends-last.result.Redirects, min(sends, 1))}
	if resp := last.result.Response; resp != nil {
		_ = resp.Body.Close()
	}
	o.Body, o.Truncated = t.dst.Kept()
	return o
}
