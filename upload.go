package rebound

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/wire"
)

// An upload watches what an attempt sends: how far its body has got, and whether
// a write left at all. Its lower-case methods take nil for a read without a body.
type upload struct {
	attempt *attempt
	trace   wire.Trace // started only for a write
	source  *replay.Body
	plain   io.ReadCloser  // the request body, if it is not wrapped
	reader  *replay.Reader // or else its wrapper
	reads   atomic.Int64   // of reader
	readAt  atomic.Int64   // the latest of them, on the attempt's clock
	free    time.Duration  // its time, if that is not charged to the budget
	once    bool           // it is a write that must not be applied twice
}

// noBody stands for the body of every request that has none.
var noBody = new(replay.Body)

// attach gives the attempt's request its body and, if it is a write, a trace.
func (a *attempt) attach(body *replay.Body) {
	write := !safety.ReadOnly(a.req.Method)
	if !write && !safety.HasBody(&a.req) {
		return
	}
	if a.upload == nil {
		a.upload = new(upload)
	}
	u := a.upload
	u.attempt, u.source = a, body
	if write {
		if u.once = !a.call.idempotent(&a.req); u.once {
			a.req.Header = safety.HideBlankKeys(a.req.Header)
		}
		a.ctx.hooks = u.trace.Start(&a.req, u, u.once)
	}
	u.attachBody(&a.req)
}

func (u *upload) attachBody(req *http.Request) {
	u.plain = nil
	if u.reader = u.source.Attach(req, u); u.reader == nil {
		u.plain = req.Body
	}
}

// Progress is called as Base reads the request body.
func (u *upload) Progress(sent int64) {
	// Socket buffers take this much at once, and a slow server reads it at this rate.
	const buffered, perSecond = 4 << 20, 16 << 10
	u.reads.Add(1)
	a := u.attempt
	arrives := a.clock.Now()
	u.readAt.Store(int64(arrives))
	if a.call.attemptTimeout.elastic {
		arrives += time.Duration(min(sent, buffered)/perSecond) * time.Second
	}
	a.clock.Progress(arrives, a.headersDue(arrives))
}

// Pending is for replay.Reader.
func (u *upload) Pending() bool { return u.trace.Pending() }

// BodyRead is for wire.Trace.
func (u *upload) BodyRead() int64 { return u.reads.Load() - replay.Unread(u.plain) }

// Abort is for wire.Trace.
func (u *upload) Abort(cause error) { u.attempt.clock.Cancel(cause) }

// unprocessed reports whether a write that failed with err provably had no effect.
func (u *upload) unprocessed(err error) bool { return u != nil && u.trace.Unprocessed(err) }

// leftOut reports an error after which net/http would have sent the request
// again, had it had GetBody, and would have been right to.
func (u *upload) leftOut(err error) bool {
	return (fault.Excluded(err) || fault.CannotRewind(err)) && u.unprocessed(err)
}

// repeated reports whether net/http resent a write that may have been applied.
func (u *upload) repeated() bool { return u != nil && u.trace.Repeated() }

// ended returns when the last of the request was sent, on the attempt's clock.
func (u *upload) ended() time.Duration {
	return max(time.Duration(u.readAt.Load()), u.trace.WroteAt().Sub(u.attempt.clock.Origin()))
}

// failed reports whether the body returned an error of its own.
func (u *upload) failed() bool { return u != nil && u.source.Failed() }

func (u *upload) freeTime() time.Duration {
	if u == nil {
		return 0
	}
	return u.free
}

func (u *upload) finished() bool { return u == nil || u.reader.Finished() }

func (u *upload) close() {
	if u != nil && u.reader != nil {
		_ = u.reader.Stop()
	}
}
