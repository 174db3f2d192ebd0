// Package wire watches, through httptrace, what a transport does with a write
// within one attempt: whether it left, and how often.
package wire

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/rebound/rebound/internal/fault"
)

// maxSends leaves room for a reload's GOAWAY and a stale connection. Without a
// bound, net/http redials for as long as a server keeps resetting the stream.
const maxSends = 3

// ErrLooping ends an attempt that was about to exceed maxSends.
var ErrLooping = errors.New("net/http sent the request 3 times within one attempt, and got no answer")

// An Attempt is what a Trace watches.
type Attempt interface {
	// BodyRead returns a figure that changes whenever the request body is read.
	BodyRead() int64
	// Abort ends the attempt with err.
	Abort(err error)
}

// A Trace gathers the proof that a request was not processed. A dial error
// proves nothing, since net/http may have used another connection first.
type Trace struct {
	hooks   httptrace.ClientTrace
	attempt Attempt

	sought     atomic.Bool  // GetConn fired, so the transport does trace
	readBefore atomic.Int64 // BodyRead by then: a signer may have read it all
	conns      atomic.Int32
	unanswered atomic.Int32 // sends since the last byte of a response
	wrote      atomic.Bool
	again      atomic.Bool // it got a connection after it had written on another
	writing    atomic.Bool // between a send's first header and its last
}

// Start returns the hooks for a's context to yield under [Key]. They call
// those that are in ctx too.
func (t *Trace) Start(ctx context.Context, a Attempt) *httptrace.ClientTrace {
	t.attempt = a
	t.hooks.GetConn, t.hooks.GotConn, t.hooks.WroteHeaderField = t.getConn, t.gotConn, t.wroteField
	// One function for both saves every write an allocation.
	t.hooks.WroteHeaders = t.wroteHeadersOrGotByte
	t.hooks.GotFirstResponseByte = t.hooks.WroteHeaders
	if httptrace.ContextClientTrace(ctx) != nil {
		httptrace.WithClientTrace(ctx, &t.hooks) // chains them, in place
	}
	return &t.hooks
}

func (t *Trace) getConn(string) {
	if !t.sought.Swap(true) {
		t.readBefore.Store(t.attempt.BodyRead())
	}
	if t.unanswered.Load() >= maxSends {
		t.attempt.Abort(ErrLooping)
	}
}

func (t *Trace) gotConn(httptrace.GotConnInfo) {
	t.conns.Add(1)
	t.again.Store(t.wrote.Load())
	t.writing.Store(false)
	if t.unanswered.Load() >= maxSends {
		t.attempt.Abort(ErrLooping)
	}
}

// A send counts from its first header. Getting a connection is not yet one:
// HTTP/2 moves on, with nothing written, from one that another call is retiring.
func (t *Trace) wroteField(string, []string) {
	t.wrote.Store(true)
	if !t.writing.Swap(true) {
		t.unanswered.Add(1)
	}
}

func (t *Trace) wroteHeadersOrGotByte() {
	t.wrote.Store(true)
	if !t.writing.Swap(false) {
		t.unanswered.Store(0) // Base may make several requests, say for a token
	}
}

// Unprocessed reports whether the attempt, which failed with err, provably had
// no effect. A transport that does not trace proves nothing.
func (t *Trace) Unprocessed(err error) bool {
	if !t.sought.Load() {
		return false
	}
	conns, wrote := t.conns.Load(), t.wrote.Load()
	switch {
	case conns == 0: // some transports never call GotConn
		return !wrote && t.attempt.BodyRead() == t.readBefore.Load()
	case fault.Excluded(err): // which speaks only of the last send
		return conns == 1 || wrote && !t.again.Load()
	}
	return !wrote && (fault.CannotRewind(err) || conns == 1 && fault.Unused(err))
}

// Pending reports whether the transport has had a connection, and written nothing yet.
func (t *Trace) Pending() bool { return t.conns.Load() > 0 && !t.wrote.Load() }

// Key is the context key under which httptrace looks for its hooks. A context
// that answers it needs no layer of its own for them, and can hide a caller's.
var Key = func() any {
	spy := keySpy{Context: context.Background()}
	httptrace.ContextClientTrace(&spy)
	return spy.key
}()

// Hooks reports whether a context holds httptrace's hooks under key. Those for
// dialing have a key of their own.
func Hooks(key any) bool { return traced.Value(key) != nil }

var traced = httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
