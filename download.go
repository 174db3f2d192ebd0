package rebound

import (
	"context"
	"io"
	"sync"

	"github.com/rebound/rebound/internal/resume"
)

// A download is a response body that goes on from a new request when it breaks.
type download struct {
	origin  *call
	tracker resume.Tracker

	// Close may come from another goroutine, so mu is held to change the rest.
	mu      sync.Mutex
	closed  bool
	body    io.ReadCloser
	mending *mending // nil until the body first breaks
}

// start puts d in the place of the body of c's response.
func (d *download) start(c *call) {
	resp := c.last.resp
	d.origin, d.body = c, resp.Body
	d.tracker.Init(resp, c.route != nil && len(c.sites) > 1)
	resp.Body = d
}

func (d *download) Read(p []byte) (int, error) {
	for {
		if err := d.mending.mend(); err != nil {
			return 0, err
		}
		n, err := d.tracker.Read(d.body, p)
		switch err {
		case nil:
			return n, nil
		case io.EOF:
			d.mending.copyTrailers()
			return n, io.EOF
		}
		if d.broke(err); n > 0 {
			return n, nil // these bytes need not wait for the rest
		}
	}
}

// broke notes a break, for the next Read to mend.
func (d *download) broke(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.mending == nil {
		d.mending = &mending{download: d, link: d.origin.req, home: d.origin.last.entry()}
		if !d.closed {
			d.mending.ctx, d.mending.cancel = context.WithCancel(d.origin.ctx)
		}
	}
	d.mending.cause = cause
	d.tracker.Broke()
}

// switchTo makes body the one to read and close, and reports whether d is still open.
func (d *download) switchTo(body io.ReadCloser) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.body = body
	return !d.closed
}

func (d *download) open() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.closed
}

func (d *download) Close() error {
	d.mu.Lock()
	d.closed = true
	body, m := d.body, d.mending
	d.mu.Unlock()
	if m != nil && m.cancel != nil {
		defer m.cancel()
	}
	return body.Close()
}
