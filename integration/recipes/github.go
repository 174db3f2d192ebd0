package recipes

import (
	"errors"
	"net/http"

	"github.com/google/go-github/v93/github"

	"github.com/rebound/rebound"
)

// NewGitHub is github.NewClient with retries.
func NewGitHub(p rebound.Policy, opts ...github.ClientOptionsFunc) (*github.Client, error) {
	client := rebound.NewClient(p)
	retries := client.Transport.(*rebound.Transport)
	retries.Base = minuteHint{retries.Base}
	return github.NewClient(append(opts, github.WithHTTPClient(client))...)
}

// minuteHint adds the wait that GitHub asks for when a secondary limit names none.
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
