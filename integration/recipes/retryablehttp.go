package recipes

import (
	"net/http"

	"github.com/rebound/rebound"
)

// LikeRetryableHTTP makes p retry the statuses and methods that go-retryablehttp does.
//
// The manual has the main differences from go-retryablehttp v0.7.8. These
// smaller ones remain too:
//
//   - CheckRetry can retry 400, 401, 403 and 404. Here that takes rebound.Do.
//   - CheckRetry can turn a response into an error. Classify cannot, so check the
//     response after the call.
//   - CheckRetry is called for an attempt that the caller cancels. Classify is not.
//   - Transport.CancelRequest does nothing here. Cancel the context instead.
//   - rebound obeys X-Should-Retry: false, and hints such as X-RateLimit-Reset.
//   - If a wait would pass the deadline, rebound returns the last failure at once.
//   - rebound retries each hop of a redirect by itself, not from the first URL.
//   - rebound leaves idle connections open when it gives up.
func LikeRetryableHTTP(p rebound.Policy) rebound.Policy {
	p.AssumeIdempotent = true // a POST may be applied twice
	yours := p.Classify
	p.Classify = func(e rebound.Event, v *rebound.Verdict) {
		if r := e.Response; r != nil && r.StatusCode >= 500 && r.StatusCode != http.StatusNotImplemented {
			v.Retry = true
		}
		if yours != nil {
			yours(e, v)
		}
	}
	return p
}
