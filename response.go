package rebound

import (
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// Read reads the attempt's response body, under the stall timeout.
func (a *attempt) Read(p []byte) (int, error) {
	stall := a.call.policy.stallTimeout()
	return a.read(p, stall, timeoutError{stallField, stall})
}

// budgetedBody is the response body as Classify reads it: RoundTrip has not
// returned yet, so the budget applies too.
type budgetedBody struct{ *attempt }

func (b budgetedBody) Read(p []byte) (int, error) {
	if left := b.call.budgetLeft(); left < b.call.policy.stallTimeout() {
		return b.read(p, left, timeoutError{budgetField, b.call.budget()})
	}
	return b.attempt.Read(p)
}

// read fails with late if it is blocked for longer than within.
func (a *attempt) read(p []byte, within time.Duration, late timeoutError) (int, error) {
	if a.readErr != nil {
		return 0, a.readErr
	}
	now := a.clock.now()
	a.clock.arm(now, deadline{span.Add(now, within), late})
	n, err := a.body.Read(p)
	timeout := a.clock.disarm()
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
	if err != io.EOF || a.upload.Finished() {
		a.release()
	}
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
