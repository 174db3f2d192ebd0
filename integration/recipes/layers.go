package recipes

import (
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/oauth2"

	"github.com/rebound/rebound"
)

// Layered gives each attempt a span, a valid token and a signature, in that order.
func Layered(p rebound.Policy, pool *rebound.Pool, tokens oauth2.TokenSource, signer func(next http.RoundTripper) http.RoundTripper) *http.Client {
	authorized := &oauth2.Transport{Source: tokens, Base: signer(pool)}
	traced := otelhttp.NewTransport(resendCounter{authorized})
	return &http.Client{Transport: &rebound.Transport{Base: traced, Policy: p}}
}

// resendCounter tells a retry's span from a first attempt's.
type resendCounter struct{ next http.RoundTripper }

func (c resendCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if n := rebound.Attempt(req.Context()) - 1; n > 0 {
		trace.SpanFromContext(req.Context()).SetAttributes(attribute.Int("http.request.resend_count", n))
	}
	return c.next.RoundTrip(req)
}
