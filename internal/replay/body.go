// Package replay lets a request body be sent more than once. It never reads
// ahead of the transport, never passes off a shortened body as whole, and
// closes each body exactly once.
package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/safety"
)

const (
	// An in-memory body up to this size is sent as it is: it cannot block or
	// fail, its progress is not worth watching, and wrapping it would cost
	// HTTP/1.1 a separate write for the headers.
	maxUnwrapped = 16 << 10

	// settleTime is how long a closed body's last Read gets to return before
	// GetBody is called, which may well rewind the same reader.
	settleTime = 100 * time.Millisecond
)

var errShortened = errors.New("the request body is shorter than it was on an earlier attempt")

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
	size    int64         // the most bytes that an earlier source was seen to have
	trailer http.Header   // the request's, as it was before anything was read
}

// Init takes over req's body. If that has no GetBody and cannot seek, up to
// limit bytes of it are copied as they are sent.
func (b *Body) Init(req *http.Request, limit int64) {
	switch {
	case !safety.HasBody(req):
	case req.GetBody != nil:
		b.getBody = req.GetBody
		b.use(req.Body)
	default:
		if req.ContentLength > limit {
			limit = 0 // a copy could never be whole
		}
		b.src, b.trailer = newSource(req.Body).replayable(limit), req.Trailer.Clone()
	}
}

// use makes rc, which serves one attempt only, the next body.
func (b *Body) use(rc io.ReadCloser) {
	if n, ok := inMemory(rc); ok && n <= maxUnwrapped {
		b.plain, b.src, b.size = rc, nil, n
		return
	}
	b.plain, b.src = nil, newSource(rc).singleUse(b.size)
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
	if len(b.trailer) > 0 {
		// Whatever feeds the body may write to the caller's map until EOF, even
		// as a retry begins and the transport reads the keys.
		callers, own := req.Trailer, b.trailer.Clone()
		req.Trailer, r.atEOF = own, func() { maps.Copy(own, callers) }
	}
	if getBody := b.getBody; getBody != nil {
		// net/http resends by itself, and can drop such a body without closing it.
		req.GetBody = func() (io.ReadCloser, error) {
			rc, err := getBody()
			if err != nil || rc == nil || rc == http.NoBody {
				return rc, err
			}
			extra := newSource(rc).singleUse(0).open(ctx, o)
			context.AfterFunc(ctx, func() { _ = extra.Stop() })
			return extra, nil
		}
	}
	return r
}

// Unread returns how much is left of a body that was attached unwrapped.
func Unread(rc io.ReadCloser) int64 {
	n, _ := inMemory(rc)
	return n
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
// unless ctx ends first. A Read that is in the way gets no longer than patience.
func (b *Body) Rewind(ctx context.Context, patience time.Duration) (err error) {
	switch {
	case b.getBody != nil:
		err = b.reopen(ctx)
	case b.src != nil:
		ctx, cancel := context.WithTimeout(ctx, patience)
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
		b.size = b.src.retire(ctx)
	}
	rc, err := get(ctx, b.getBody)
	if err != nil {
		return err
	}
	if n, ok := inMemory(rc); ok && n < b.size {
		return errShortened
	}
	b.use(rc)
	return nil
}

// Twin returns a Body for an attempt that runs beside b's, unless ctx ends first.
// The request has GetBody, or no body. Any goroutine may call it.
func (b *Body) Twin(ctx context.Context) (*Body, error) {
	twin := &Body{getBody: b.getBody}
	if b.getBody == nil {
		return twin, nil
	}
	return twin, twin.reopen(ctx)
}

// Release says that no attempt will follow. The body is closed as soon as the
// last attempt has finished with it.
func (b *Body) Release() {
	if b.src != nil {
		b.src.release()
	}
}

var nopCloserType = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// inMemory returns the length of a body that http.NewRequest made from bytes.
// Only reflection can see into io.NopCloser; net/http looks the same way.
func inMemory(rc io.ReadCloser) (int64, bool) {
	if rc == http.NoBody {
		return 0, true
	}
	if reflect.TypeOf(rc) != nopCloserType {
		return 0, false
	}
	switch r := reflect.ValueOf(rc).Field(0).Interface().(type) {
	case *bytes.Reader:
		return int64(r.Len()), true
	case *bytes.Buffer:
		return int64(r.Len()), true
	case *strings.Reader:
		return int64(r.Len()), true
	}
	return 0, false
}
