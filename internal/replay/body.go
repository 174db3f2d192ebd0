// Package replay lets a request body be sent more than once. It never reads
// ahead of the transport, never passes off a body that has changed as whole,
// and closes each body exactly once.
package replay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/safety"
)

// settleTime is how long a closed body's last Read gets to return before
// GetBody is called, which may well rewind the same reader.
const settleTime = 100 * time.Millisecond

// An Observer is an attempt that is sending the body.
type Observer interface {
	// Progress is called whenever the transport has read more.
	Progress(sent int64)
	// Pending reports whether the transport is still choosing a connection.
	Pending() bool
}

// A Body is one request's body across its attempts. Its methods are called by
// one goroutine: Init, Attach, then Hold, Rewind and Attach for each retry,
// and Release. The zero Body is that of a request without one.
type Body struct {
	getBody func() (io.ReadCloser, error)
	plain   io.ReadCloser // the next attempt's body, if it needs no wrapping
	src     *source       // or else its source

	original *original // nil until a body has to be checked against it
	size     int64     // of the request's own body, if that is plain
}

// Init takes over req's body. If that has no GetBody and cannot seek, up to
// limit bytes of it are copied as they are sent.
func (b *Body) Init(req *http.Request, limit int64) {
	if !safety.HasBody(req) {
		return
	}
	b.getBody = req.GetBody
	switch {
	case b.getBody == nil:
		if req.ContentLength > limit {
			limit = 0 // a copy could never be whole
		}
		b.src = newSource(req.Body).replayable(limit, req.ContentLength)
		b.src.trailer = req.Trailer.Clone()
	case small(req.Body):
		b.plain, b.size = req.Body, Unread(req.Body)
	default:
		b.original = &original{declared: req.ContentLength}
		b.src = newSource(req.Body).singleUse(b.original)
	}
}

// seen returns what is known of the request's own body. A small one is looked
// at only now, so that a success pays nothing.
func (b *Body) seen() *original {
	if b.original != nil {
		return b.original
	}
	o := &original{declared: b.size}
	if data, ok := reread(b.plain, b.size); ok {
		o.seen.add(data)
		o.ended = true
	}
	return o
}

// Attach gives req, an attempt's copy of the request, its body. It returns the
// Reader that it put there, if any, which stops when req's context ends and
// which the attempt must Stop in the end, in case the transport does not close it.
func (b *Body) Attach(req *http.Request, o Observer) *Reader {
	if b.src == nil {
		if b.plain != nil {
			req.Body = b.plain
		}
		return nil
	}
	ctx := req.Context()
	r := b.src.open(ctx, o)
	req.Body = r
	if len(b.src.trailer) > 0 {
		// Whatever feeds the body may write to the caller's map until EOF, even
		// as a retry begins and the transport reads the keys.
		callers, own := req.Trailer, b.src.trailer.Clone()
		req.Trailer, r.atEOF = own, func() { maps.Copy(own, callers) }
	}
	if getBody, seen := b.getBody, b.original; getBody != nil {
		// net/http resends by itself, and can drop such a body without closing it.
		req.GetBody = func() (io.ReadCloser, error) {
			r.replaced()
			rc, err := getBody()
			if err != nil || rc == nil {
				return rc, err
			}
			extra := newSource(rc).singleUse(seen).open(ctx, o)
			context.AfterFunc(ctx, func() { _ = extra.Stop() })
			return extra, nil
		}
	}
	return r
}

// Failed reports whether reading the body returned an error of its own.
func (b *Body) Failed() bool { return b.src != nil && b.src.failed() }

// Hold reports whether the body can be sent again. If so, it stays that way,
// even though the last attempt may still be reading.
func (b *Body) Hold() bool {
	if b.getBody != nil || b.src == nil {
		return true
	}
	return b.src.hold()
}

// Rewind stops the last attempt's reading and readies the body for the next,
// unless ctx ends first. A Read that is in the way gets no longer than timeout.
func (b *Body) Rewind(ctx context.Context, timeout time.Duration) (err error) {
	switch {
	case b.getBody != nil:
		err = b.reopen(ctx)
	case b.src != nil:
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = b.src.rewind(ctx)
	}
	if err != nil {
		return fmt.Errorf("rewinding the request body: %w", err)
	}
	return nil
}

func (b *Body) reopen(ctx context.Context) error {
	if b.src != nil {
		ctx, cancel := context.WithTimeout(ctx, settleTime)
		defer cancel()
		b.src.retire(ctx)
	}
	rc, err := get(ctx, b.getBody)
	if err != nil {
		return err
	}
	seen := b.seen()
	b.original = seen
	if !small(rc) {
		b.plain, b.src = nil, newSource(rc).singleUse(seen)
		return nil
	}
	var at prefix
	data, err := io.ReadAll(readerFunc(func(p []byte) (int, error) { return seen.read(&at, p, rc.Read) }))
	b.plain, b.src = io.NopCloser(bytes.NewReader(data)), nil
	return err
}

// Twin returns a Body for an attempt that runs beside b's, unless ctx ends first.
// The request has GetBody, or no body. Any goroutine may call it.
func (b *Body) Twin(ctx context.Context) (*Body, error) {
	if b.getBody == nil {
		return new(Body), nil
	}
	twin := &Body{getBody: b.getBody, original: b.seen()}
	return twin, twin.reopen(ctx)
}

// Release says that no attempt will follow. The body is closed as soon as the
// last attempt has finished with it.
func (b *Body) Release() {
	if b.src != nil {
		b.src.release()
	}
}
