package rebound

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/resume"
)

// A download is a response body that goes on from a new request when it breaks.
type download struct {
	origin  *call
	link    *http.Request
	resp    *http.Response // the caller's
	tracker resume.Tracker

	again  *call          // the attempts since the download last got further
	latest *http.Response // the answer being read, once that is not resp
	err    error          // what broke the body
	failed bool           // and it could not be mended

	closed bool // this and the rest are guarded by mu, since Close may come from another goroutine
	mu     sync.Mutex
	body   io.ReadCloser
	ctx    context.Context // nil until the first break
	cancel context.CancelFunc
}

// start puts d in the place of resp's body.
func (d *download) start(c *call, resp *http.Response) {
	d.origin, d.link, d.resp, d.body = c, c.req, resp, resp.Body
	d.tracker.Init(resp)
	resp.Body = d
}

func (d *download) Read(p []byte) (int, error) {
	for !d.failed {
		if d.err != nil {
			d.err = d.mend(d.err)
			d.failed = d.err != nil
			continue
		}
		n, err := d.tracker.Read(d.body, p)
		switch err {
		case nil:
			return n, nil
		case io.EOF:
			d.copyTrailers()
			return n, io.EOF
		}
		d.err = err
		if n > 0 {
			return n, nil // these bytes need not wait for the rest
		}
	}
	return 0, d.err
}

// mend deals with a break. It returns nil if reading can go on, and io.EOF
// only if the caller has the whole body.
func (d *download) mend(cause error) error {
	ctx, open := d.context()
	switch ended := d.origin.ended(); {
	case !open:
		return http.ErrBodyReadAfterClose
	case ended != nil:
		return fault.NotEOF(d.origin.withCause(ended))
	case d.tracker.Complete() && d.origin.transient(cause):
		return io.EOF
	case errors.Is(cause, resume.ErrMismatch) || !d.tracker.CanResume(stalled(cause)):
		return fault.NotEOF(cause)
	}
	_ = d.body.Close()
	err := d.resume(d.attemptsFor(ctx), cause)
	if _, open := d.context(); !open {
		return http.ErrBodyReadAfterClose
	}
	if err != nil && d.origin.backoff.attempts == 1 {
		err = cause
	}
	return fault.NotEOF(err)
}

// attemptsFor returns the call that pays for mending a break. Attempts and
// budget start afresh only if the download has got further, so that a server
// that yields nothing cannot keep it going.
func (d *download) attemptsFor(ctx context.Context) *call {
	advanced := d.tracker.Advanced()
	if advanced || d.again == nil {
		d.again = d.origin.sequel(ctx, d.origin.req)
		d.again.attempts = 1
		if !advanced {
			d.again.attempts = d.origin.attempts
		}
	}
	return d.again
}

// resume has c fetch answers until one continues the body. An answer that
// cannot be used is one more break.
func (d *download) resume(c *call, cause error) error {
	c.broke(cause)
	for asked := false; ; {
		c.out = d.tracker.Request(d.link)
		resp, err := c.run()
		if issuer := resume.Issuer(d.link, resp); issuer != nil && !asked {
			asked = true
			c.last.discard()
			if d.renew(c, issuer) {
				c.last = nil // so that it asks again at once
				continue
			}
		}
		switch {
		case err == nil:
			began := time.Now()
			err = d.join(resp)
			c.free += time.Since(began) // a slow export takes long to skip
			if err == nil {
				return nil
			}
			c.last.discard()
			if errors.Is(err, resume.ErrMismatch) {
				return besides(err, cause)
			}
		case c.last.sent() && !final(err) && d.tracker.Ranged() && fault.Malformed(err):
			err = d.tracker.GiveUpRanges(fault.Text(err))
		default:
			return besides(err, cause)
		}
		c.broke(err)
	}
}

// renew gets a new link from the request that redirected to the expired one.
func (d *download) renew(c *call, issuer *http.Request) bool {
	hop := c.sequel(c.ctx, issuer)
	hop.start, hop.free = c.start, c.free // one budget for the break
	answer, err := hop.run()
	if err != nil {
		return false
	}
	hop.last.discard()
	link := resume.Renewed(d.link, issuer, answer)
	if link != nil {
		d.link = link
	}
	return link != nil
}

// join makes resp the body to read from, if it continues what was delivered.
func (d *download) join(resp *http.Response) error {
	d.mu.Lock()
	closed := d.closed
	d.body, d.latest = resp.Body, resp
	d.mu.Unlock()
	if closed {
		return http.ErrBodyReadAfterClose
	}
	return d.tracker.Join(resp, resp.Body)
}

func (d *download) copyTrailers() {
	if d.latest == nil || len(d.latest.Trailer) == 0 {
		return
	}
	if d.resp.Trailer == nil {
		d.resp.Trailer = http.Header{}
	}
	maps.Copy(d.resp.Trailer, d.latest.Trailer)
}

// context returns the context for resuming, which Close ends.
func (d *download) context() (ctx context.Context, open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx == nil && !d.closed {
		d.ctx, d.cancel = context.WithCancel(d.origin.ctx)
	}
	return d.ctx, !d.closed
}

func (d *download) Close() error {
	d.mu.Lock()
	d.closed = true
	body, cancel := d.body, d.cancel
	d.mu.Unlock()
	if cancel != nil {
		defer cancel()
	}
	return body.Close()
}

// besides makes the error that ended a resumption match the break too.
func besides(err, cause error) error {
	if errors.Is(err, cause) {
		return err
	}
	if gaveUp, ok := err.(*Error); ok { //nolint:errorlint // only our own is ours to change
		gaveUp.Err = fault.After(gaveUp.Err, cause)
		return gaveUp
	}
	return fault.After(err, cause)
}
