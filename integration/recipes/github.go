package recipes

import (
	"errors"
	"net/http"

	"github.com/google/go-github/v93/github"

	"github.com/rebound/rebound"
)

// NewGitHub is github.NewClient with retries.
//
// Leave out github.WithEnvProxy: it refuses a wrapped transport, and the proxy
// variables are read anyway. For a batch job, give p a Limiter and pass
// github.WithDisableRateLimitCheck, or go-github refuses calls by itself once
// the quota is spent, before the Limiter can hold them.
func NewGitHub(p rebound.Policy, opts ...github.ClientOptionsFunc) (*github.Client, error) {
	client := rebound.NewClient(p)
	client.Transport = client.Transport.(*rebound.Transport).Wrap(func(base http.RoundTripper) http.RoundTripper {
		return minuteHint{base}
	})
	return github.NewClient(append(opts, github.WithHTTPClient(client))...)
}

// minuteHint adds the wait that GitHub asks for when a secondary limit names none.
// Without it the retry would come within seconds, and go-github would refuse
// every call until the hourly quota resets.
type minuteHint struct{ next http.RoundTripper }

func (m minuteHint) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.next.RoundTrip(req)
	if err == nil && resp.Header.Get("Retry-After") == "" && isSecondaryLimit(resp) {
		resp.Header.Set("Retry-After", "60")
	}
	return resp, err
}

func isSecondaryLimit(resp *http.Response) bool {
	if resp.StatusCode == http.StatusForbidden {
		defer resp.Body.Close() // CheckResponse leaves a copy in its place
		return errors.As(github.CheckResponse(resp), new(*github.AbuseRateLimitError))
	}
	return resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("X-RateLimit-Remaining") != "0"
}
