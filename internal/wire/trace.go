// Package wire watches, through httptrace, what a transport does with a write
// within one attempt: whether it left, and how often. It also keeps net/http
// from sending again a write that may have been applied.
package wire

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/safety"
)

// MaxSends leaves room for a reload's GOAWAY and a stale connection. Without a
// bound, net/http redials for as long as a server keeps resetting the stream.
const MaxSends = 3

// ErrStopped is matched by the errors with which a Trace ends an attempt.
var ErrStopped = errors.New("net/http was kept from sending the request again")

var (
	errLooping = fault.WithCause(ErrStopped, errors.New("it was sent 3 times within one attempt, and got no answer"))
	errRefused = fault.WithCause(ErrStopped, errors.New("its stream ended unanswered, perhaps with REFUSED_STREAM"))
)

// An Attempt is what a Trace watches.
type Attempt interface {
	// BodyRead returns a figure that changes whenever the request body is read.
	BodyRead() int64
	// Connecting and Connected enclose each search for a connection.
	Connecting()
	Connected()
	// Abort ends the attempt with err.
	Abort(err error)
}

// A Trace gathers the proof that a request was not processed. A dial error
// proves nothing, since net/http may have used another connection first.
type Trace struct {
	hooks   httptrace.ClientTrace
	req     *http.Request
	attempt Attempt
	log     *Conns
	once    bool // the request must not be applied twice
	resets  atomic.Pointer[Resets]
	blind   atomic.Bool // Base is net/http's own, and nothing will show why it resends

	mu sync.Mutex
	sends
}

// sends is what the hooks have shown.
type sends struct {
	host, next string    // of the latest send, and of the one that is being readied
	conn       net.Conn  // of the latest
	wroteAt    time.Time // when the latest headers were written
	soughtAt   time.Time // when the search for the next connection began, or zero
	readBefore int64     // BodyRead at the first GetConn: a signer may have read it all
	resetsSeen uint64    // as the latest got its connection
	conns      int32
	unanswered int32 // sends since the last response
	sought     bool  // GetConn fired, so the transport does trace
	wrote      bool
	streams    bool // it wrote HTTP/2's or HTTP/3's headers on conn
	writing    bool // between a send's first header and its last
	again      bool // it got a connection after it had written on one
	resent     bool // and what it had written had no answer
	presumed   bool // and that was taken for a GOAWAY, without proof
}

// resendsHTTP2 reports whether a new connection is for a request that went over
// HTTP/2 and had no answer. HTTP/1.1 and HTTP/3 resend only what is safe.
func (s *sends) resendsHTTP2() bool {
	sameHost := s.next == s.host || s.host == "" // HTTP/2 can skip a GetConn
	return s.unanswered > 0 && s.streams && sameHost && s.conn != nil && s.conn.LocalAddr().Network() != "udp"
}

// Start returns the hooks for req's context to yield under [Key]. They call
// those that it has already. once says that req must not be applied twice.
func (t *Trace) Start(req *http.Request, a Attempt, log *Conns, once bool) *httptrace.ClientTrace {
	t.req, t.attempt, t.log, t.once = req, a, log, once
	t.hooks.GetConn, t.hooks.GotConn, t.hooks.WroteHeaderField = t.getConn, t.gotConn, t.wroteField
	if len(req.Header["Expect"]) > 0 {
		// A 100 Continue can be reported before the end of the headers is.
		t.hooks.WroteHeaders, t.hooks.GotFirstResponseByte, t.hooks.Got100Continue = t.wroteHeaders, t.gotByte, t.gotContinue
	} else {
		// Then their order does not matter, and one function saves an allocation.
		t.hooks.WroteHeaders = t.wroteHeadersOrGotByte
		t.hooks.GotFirstResponseByte = t.hooks.WroteHeaders
	}
	if ctx := req.Context(); httptrace.ContextClientTrace(ctx) != nil {
		httptrace.WithClientTrace(ctx, &t.hooks) // chains them, in place
	}
	return &t.hooks
}

func (t *Trace) getConn(host string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = host
	t.attempt.Connecting()
	t.seek()
	if !t.sought {
		t.sought, t.readBefore = true, t.attempt.BodyRead()
	}
	if t.looping(&t.sends) {
		t.attempt.Abort(errLooping)
	}
}

// seek notes that the search for a connection has begun, and so that any send before
// it has ended. It returns when that was. The caller holds mu.
func (t *Trace) seek() time.Time {
	if t.soughtAt.IsZero() {
		if t.soughtAt = time.Now(); t.resendsHTTP2() {
			t.log.streamMoved(t.conn, t.wroteAt, t.soughtAt)
		}
	}
	return t.soughtAt
}

func (t *Trace) looping(s *sends) bool {
	return s.unanswered >= MaxSends && !safety.ReadOnly(t.req.Method)
}

// gotConn is the last moment to stop a resend.
func (t *Trace) gotConn(info httptrace.GotConnInfo) {
	t.attempt.Connected()
	t.mu.Lock()
	began, s := t.seek(), t.sends // HTTP/2 can skip a GetConn
	t.mu.Unlock()
	t.log.given(info, t.req.Close, began)
	watch := t.resets.Load()
	resets := watch.count()
	switch {
	case t.looping(&s):
		t.attempt.Abort(errLooping)
	case !t.once || !s.resendsHTTP2() || info.Conn == nil:
	case t.blind.Load() || resets != s.resetsSeen || !t.log.wentAway(t.req, s.conn, info.Conn):
		t.attempt.Abort(errRefused)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.presumed = t.presumed || s.resendsHTTP2() && watch == nil
	t.host, t.conn, t.conns, t.resetsSeen, t.soughtAt = t.next, info.Conn, t.conns+1, resets, time.Time{}
	t.streams, t.writing, t.again, t.resent = false, false, t.wrote, t.resent || t.unanswered > 0
}

// A send counts from its first header. Getting a connection is not yet one:
// HTTP/2 moves on, with nothing written, from one that another call is retiring.
func (t *Trace) wroteField(name string, _ []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.writing {
		t.attempt.Connected() // some transports never call GotConn
		t.unanswered++
		t.streams = strings.HasPrefix(name, ":")
	}
	t.wrote, t.writing = true, true
}

func (t *Trace) wroteHeaders() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wrote, t.writing, t.wroteAt = true, false, time.Now()
}

func (t *Trace) gotByte() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wrote = true
	t.answered()
}

func (t *Trace) wroteHeadersOrGotByte() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writing {
		t.wroteAt = time.Now()
	} else {
		t.answered()
	}
	t.wrote, t.writing = true, false
}

// answered starts the count anew, since Base may make several requests, say for
// a token. The caller holds mu.
func (t *Trace) answered() {
	if t.unanswered = 0; t.streams && t.conn != nil {
		t.log.streamAnswered(t.conn, t.wroteAt)
	}
}

// gotContinue takes back the first byte, which was no answer after all.
func (t *Trace) gotContinue() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unanswered = max(t.unanswered, 1)
}

func (t *Trace) seen() sends {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sends
}

// Forget drops the sends so far, which Unprocessed has shown to be harmless.
func (t *Trace) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sends = sends{}
}

// Unprocessed reports whether the attempt, which failed with err, provably had
// no effect. A transport that does not trace proves nothing.
func (t *Trace) Unprocessed(err error) bool {
	switch s := t.seen(); {
	case !s.sought:
		return false
	case s.conns == 0: // some transports never call GotConn
		return !s.wrote && t.attempt.BodyRead() == s.readBefore
	case fault.Excluded(err): // which speaks only of the last send
		return s.conns == 1 || s.wrote && !s.again
	default:
		return !s.wrote && (fault.CannotRewind(err) || s.conns == 1 && fault.Unused(err))
	}
}

// LeftOut reports an error after which net/http would have sent the request
// again, had it had GetBody, and would have been right to.
func (t *Trace) LeftOut(err error) bool {
	return (fault.Excluded(err) || fault.CannotRewind(err)) && t.Unprocessed(err)
}

// Repeated reports whether net/http sent the request again after a send that
// may have been applied.
func (t *Trace) Repeated() bool {
	s := t.seen()
	return s.presumed || s.resent && !t.once
}

// WroteAt returns when the request's headers were last written, or zero.
func (t *Trace) WroteAt() time.Time { return t.seen().wroteAt }

// Pending reports whether the transport has had a connection, and written nothing yet.
func (t *Trace) Pending() bool {
	s := t.seen()
	return s.conns > 0 && !s.wrote
}
