package recipes

import (
	"cmp"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/rebound/rebound"
)

// StripeConfig is for stripe.WithBackends(stripe.NewBackendsWithConfig(config)).
//
// The SDK gives each POST an Idempotency-Key, so writes are retried as freely as
// reads. Unlike the SDK alone, this does not retry a malformed answer or a
// proxy's 403 page.
func StripeConfig(p rebound.Policy) *stripe.BackendConfig {
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 80*time.Second)   // as long as the SDK's own client waits
	p.MaxBufferedResponse = cmp.Or(p.MaxBufferedResponse, 10<<20) // so that a cut answer is retried
	yours := p.Classify
	p.Classify = func(e rebound.Event, v *rebound.Verdict) {
		if r := e.Response; r != nil {
			advice := r.Header.Get("Stripe-Should-Retry")
			if advice == "true" || advice == "" && (r.StatusCode >= 500 || r.StatusCode == http.StatusRequestTimeout) {
				v.Retry = true
			}
		}
		if yours != nil {
			yours(e, v)
		}
	}
	return &stripe.BackendConfig{HTTPClient: rebound.NewClient(p), MaxNetworkRetries: stripe.Int64(0)}
}
