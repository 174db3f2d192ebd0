package rebound

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/resume"
)

// A mending gets the rest of a download that has broken.
type mending struct {
	*download
	ctx    context.Context // which Close ends
	cancel context.CancelFunc

	link   *http.Request   // the origin's, or that with a renewed link
	home   *endpoint.Entry // where the last bytes came from
	again  *call           // the attempts since the download last got further
	latest *http.Response  // the answer being read, if that is not the origin's
	cause  error           // a break that is yet to be mended
	failed error           // why one could not be
}

// mend deals with a break, if there is one. It returns nil if reading can go
// on, and io.EOF only if the caller has the whole body. m may be nil.
func (m *mending) mend() error {
	if m == nil {
		return nil
	}
	if m.cause != nil {
		m.failed, m.cause = m.repair(m.cause), nil
	}
	return m.failed
}

func (m *mending) repair(cause error) error {
	switch ended := m.origin.ended(); {
	case !m.open():
		return http.ErrBodyReadAfterClose
	case ended != nil:
		return fault.NotEOF(m.origin.withCause(ended))
	case m.tracker.Complete() && m.origin.transient(cause):
		return io.EOF
	case errors.Is(cause, resume.ErrMismatch) || !m.tracker.CanResume(stalled(cause)):
		return fault.NotEOF(cause)
	}
	_ = m.body.Close()
	err := m.resume(m.attempts(), cause)
	switch {
	case !m.open():
		return http.ErrBodyReadAfterClose
	case err != nil && m.origin.backoff.attempts == 1:
		err = cause
	}
	return fault.NotEOF(err)
}

// attempts returns the call that pays for mending a break. Attempts and
// budget start afresh only if the download has got further, so that a server
// that yields nothing cannot keep it going.
func (m *mending) attempts() *call {
	advanced := m.tracker.Advanced()
	if advanced || m.again == nil {
		m.again = m.origin.sequel(m.ctx, m.origin.req, m.home)
		m.again.attempts = 1
		if !advanced {
			m.again.attempts = m.origin.attempts
		}
	}
	return m.again
}

// resume has c fetch answers until one continues the body. An answer that
// cannot be used is one more break.
func (m *mending) resume(c *call, cause error) error {
	c.broke(cause)
	for asked := false; ; {
		c.out, c.whole, c.home = m.tracker.Request(m.link), m.link, m.home
		resp, err := c.run()
		if c.last.entry() != m.home {
			m.tracker.SentWhole()
		}
		if issuer := resume.Issuer(m.link, resp); issuer != nil && !asked {
			asked = true
			c.last.discard()
			if m.renew(c, issuer) {
				c.last = nil // so that it asks again at once
				continue
			}
		}
		switch {
		case err == nil:
			began := time.Now()
			err = m.join(resp)
			c.free += time.Since(began) // a slow export takes long to skip
			if err == nil {
				m.home = c.last.entry()
				return nil
			}
			c.last.discard()
			if errors.Is(err, resume.ErrMismatch) {
				return besides(err, cause)
			}
		case c.last.sent() && !final(err) && m.tracker.Ranged() && fault.Malformed(err):
			err = m.tracker.GiveUpRanges(fault.Text(err))
		default:
			return besides(err, cause)
		}
		c.broke(err)
	}
}

// renew gets a new link from the request that redirected to the expired one.
func (m *mending) renew(c *call, issuer *http.Request) bool {
	hop := c.sequel(c.ctx, issuer, c.last.entry())
	hop.start, hop.free = c.start, c.free // one budget for the break
	answer, err := hop.run()
	if err != nil {
		return false
	}
	hop.last.discard()
	link := resume.Renewed(m.link, issuer, answer)
	if link != nil {
		m.link = link
	}
	return link != nil
}

// join makes resp the body to read from, if it continues what was delivered.
func (m *mending) join(resp *http.Response) error {
	if m.latest = resp; !m.switchTo(resp.Body) {
		return http.ErrBodyReadAfterClose
	}
	return m.tracker.Join(resp, resp.Body)
}

// copyTrailers gives the caller's response those of the last answer. m may be nil.
func (m *mending) copyTrailers() {
	if m == nil || m.latest == nil || len(m.latest.Trailer) == 0 {
		return
	}
	resp := m.origin.last.resp
	if resp.Trailer == nil {
		resp.Trailer = http.Header{}
	}
	maps.Copy(resp.Trailer, m.latest.Trailer)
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
