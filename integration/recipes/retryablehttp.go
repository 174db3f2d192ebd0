package recipes

import (
	"net/http"

	"github.com/rebound/rebound"
)

// LikeRetryableHTTP makes p retry the statuses and methods that go-retryablehttp does.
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
