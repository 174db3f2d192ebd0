package recipes

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/rebound/rebound"
)

// StripeConfig is for stripe.WithBackends(stripe.NewBackendsWithConfig(config)).
func StripeConfig(p rebound.Policy) *stripe.BackendConfig {
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 80*time.Second) // as long as the SDK's own client waits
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
	client := rebound.NewClient(p)
	retries := client.Transport.(*rebound.Transport)
	retries.Base = wholeAnswers{retries.Base}
	return &stripe.BackendConfig{HTTPClient: client, MaxNetworkRetries: stripe.Int64(0)}
}

// wholeAnswers reads each answer within its attempt, so that a cut one is retried.
type wholeAnswers struct{ next http.RoundTripper }

func (w wholeAnswers) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
