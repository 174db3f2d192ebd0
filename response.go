package rebound

import (
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/lookahead"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
)

// Read reads the attempt's response body, under the stall timeout.
func (a *attempt) Read(p []byte) (int, error) {
	stall := &a.call.stallTimeout
	return a.read(p, stall.limit, stall)
}

// budgetedBody is the response body as Classify reads it: RoundTrip has not
// returned yet, so the budget applies too.
type budgetedBody struct{ *attempt }

func (b budgetedBody) Read(p []byte) (int, error) {
	if left := b.budgetLeft(); left < b.call.stallTimeout.limit {
		return b.read(p, left, &b.call.budget)
	}
	return b.attempt.Read(p)
}

func (a *attempt) budgetLeft() time.Duration {
	return span.Add(a.call.budgetLeft(time.Now()), a.upload.freeTime())
}

// read fails with late if it is blocked for longer than within.
func (a *attempt) read(p []byte, within time.Duration, late *clock) (int, error) {
	if a.readErr != nil {
		return 0, a.readErr
	}
	now := a.clock.Now()
	a.clock.Arm(now, watchdog.Deadline{At: span.Add(now, within), Err: late})
	n, err := a.body.Read(p)
	timeout := a.clock.Disarm()
	switch {
	case err == nil:
		return n, nil
	case timeout != nil:
		err = timeout
	case a.closed.Load():
		err = http.ErrBodyReadAfterClose
	case err != io.EOF:
		if ended := a.call.ended(); ended != nil {
			err = a.call.withCause(ended)
		}
	}
	a.readErr = err
	// A server can finish its answer while it is still reading the request.
	if err != io.EOF || a.upload.finished() {
		a.release()
	}
	a.turn.end()
	return n, err
}

// Close closes the attempt's response body, once, and so ends the attempt.
func (a *attempt) Close() error {
	if a.closed.Swap(true) {
		return nil
	}
	defer a.release()
	return a.body.Close()
}

// lookahead returns the reader that can run ahead of the caller in the
// response body, or nil if there is no body to read.
func (a *attempt) lookahead() *lookahead.Body {
	if a.ahead == nil && a.body != nil {
		a.ahead = lookahead.New(a)
		a.resp.Body = a.ahead
	}
	return a.ahead
}

// readOff starts to read a failed response, which may yet go to the caller.
func (a *attempt) readOff() {
	if a.body == nil || a.shown != nil {
		return
	}
	// Reaching the end writes the trailers, so later hooks get a copy.
	shown := *a.resp
	shown.Trailer = shown.Trailer.Clone()
	a.shown = &shown
	a.lookahead().ReadOff()
}
