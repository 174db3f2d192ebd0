package exchange

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/wire"
)

// An upload watches what an exchange sends: how far its body has got, and
// whether a write left at all.
type upload struct {
	timeouts *timeouts
	trace    wire.Trace // shows nothing unless it was started
	source   *replay.Body
	plain    io.ReadCloser  // the request body, if it is not wrapped
	reader   *replay.Reader // or else its wrapper
	reads    atomic.Int64   // of reader
	readAt   atomic.Int64   // the time of the latest
}

// attach gives req the source's next body.
func (u *upload) attach(req *http.Request) {
	u.plain = nil
	if u.reader = u.source.Attach(req, u); u.reader == nil {
		u.plain = req.Body
	}
}

// Progress is for replay.Observer.
func (u *upload) Progress(sent int64) {
	now := u.timeouts.Now()
	u.reads.Add(1)
	u.readAt.Store(int64(now))
	u.timeouts.progress(now, sent)
}

// Pending is for replay.Observer.
func (u *upload) Pending() bool { return u.trace.Pending() }

// BodyRead is for wire.Attempt.
func (u *upload) BodyRead() int64 { return u.reads.Load() - replay.Unread(u.plain) }

// Connecting is for wire.Attempt.
func (u *upload) Connecting() { u.timeouts.connecting() }

// Connected is for wire.Attempt.
func (u *upload) Connected() { u.timeouts.connected() }

// Abort is for wire.Attempt.
func (u *upload) Abort(cause error) { u.timeouts.Cancel(cause) }

// endedAt returns when the last of the request was sent.
func (u *upload) endedAt() time.Duration {
	return max(time.Duration(u.readAt.Load()), u.trace.WroteAt().Sub(u.timeouts.Origin()))
}

// These three take a nil upload, which has nothing to send.

func (u *upload) unprocessed(err error) bool { return u != nil && u.trace.Unprocessed(err) }

func (u *upload) finished() bool { return u == nil || u.reader.Finished() }

func (u *upload) stop() {
	if u != nil && u.reader != nil {
		_ = u.reader.Stop()
	}
}
