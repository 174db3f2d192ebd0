package recipes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound/rebound"
)

// These tests run both libraries, to keep true the differences that the manual and
// retryablehttp.go list.

func quickRetryable() *http.Client {
	c := retryablehttp.NewClient()
	c.Logger, c.RetryWaitMin = nil, time.Millisecond
	return c.StandardClient()
}

func TestRetryableHTTPWhatIsRetried(t *testing.T) {
	status := refusal(badAnswer)
	for name, tc := range map[string]struct {
		method       string
		answer       http.HandlerFunc
		theirs, ours int
	}{
		"GET 404":      {http.MethodGet, status(http.StatusNotFound), 1, 1},
		"GET 429":      {http.MethodGet, status(http.StatusTooManyRequests), attempts, attempts},
		"GET 500":      {http.MethodGet, status(http.StatusInternalServerError), attempts, 1},
		"GET 501":      {http.MethodGet, status(http.StatusNotImplemented), 1, 1},
		"GET 507":      {http.MethodGet, status(http.StatusInsufficientStorage), attempts, 1},
		"GET vetoed":   {http.MethodGet, reply(http.StatusServiceUnavailable, "", "X-Should-Retry", "false"), attempts, 1},
		"POST 503":     {http.MethodPost, unavailable, attempts, attempts},
		"POST 504":     {http.MethodPost, status(http.StatusGatewayTimeout), attempts, 1},
		"POST hang-up": {http.MethodPost, hangUp, attempts, 1},
	} {
		sends := func(client *http.Client, want int) func(*testing.T) {
			return func(t *testing.T) {
				s, url := serve(t, tc.answer)
				_, _ = fetch(bounded(t), client, tc.method, url, nil)
				s.requests(t, want)
			}
		}
		t.Run(name+"/theirs", sends(quickRetryable(), tc.theirs))
		t.Run(name+"/ours", sends(rebound.NewClient(quick()), tc.ours))
		t.Run(name+"/recipe", sends(rebound.NewClient(LikeRetryableHTTP(quick())), tc.theirs))
	}
}

func TestRetryableHTTPLastResponse(t *testing.T) {
	url := listen(t, unavailable)
	_, err := fetch(bounded(t), quickRetryable(), http.MethodGet, url, nil)
	if err == nil || !strings.HasSuffix(err.Error(), "giving up after 5 attempt(s)") {
		t.Errorf("theirs: got %v, want an error in place of the response", err)
	}
	_, err = fetch(bounded(t), rebound.NewClient(quick()), http.MethodGet, url, nil)
	equal(t, "ours", as[*statusError](t, err).body, badAnswer)
}

func TestRetryableHTTPCutDownload(t *testing.T) {
	download := func(client *http.Client) (string, error) {
		answer := content([]byte(goodAnswer))
		_, url := serve(t, cut(3, answer), answer)
		return fetch(bounded(t), client, http.MethodGet, url, nil)
	}
	_, err := download(quickRetryable())
	matches(t, err, io.ErrUnexpectedEOF)
	text, err := download(rebound.NewClient(quick()))
	must(t, err)
	equal(t, "ours", text, goodAnswer)
}

func TestRetryableHTTPWaits(t *testing.T) {
	// The time of a whole call: theirs is exact, and ours lies in a window.
	for retryAfter, want := range map[string]struct{ theirs, least, most time.Duration }{
		"":     {15 * time.Second, 15 * time.Second, 30 * time.Second},
		"0":    {0, 15 * time.Second, 30 * time.Second},
		"3600": {4 * time.Hour, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ours := rebound.NewClient(rebound.Policy{})
			inMemory(ours.Transport, reply(http.StatusServiceUnavailable, "", "Retry-After", retryAfter), 0, 0)
			theirs := retryablehttp.NewClient()
			theirs.Logger, theirs.HTTPClient.Transport = nil, ours.Transport.(*rebound.Transport).Base
			timed := func(client *http.Client) time.Duration {
				start := time.Now()
				_, _ = fetch(t.Context(), client, http.MethodGet, "http://127.0.0.1/", nil)
				return time.Since(start)
			}
			equal(t, "theirs, with Retry-After "+retryAfter, timed(theirs.StandardClient()), want.theirs)
			if took := timed(ours); took < want.least || took > want.most {
				t.Errorf("ours, with Retry-After %q: took %v, want %v to %v", retryAfter, took, want.least, want.most)
			}
		})
	}
}

func TestRetryableHTTPErrorFromTheCheck(t *testing.T) {
	url, refused := listen(t, unavailable), errors.New("refused by the check")

	theirs := retryablehttp.NewClient()
	theirs.Logger = nil
	theirs.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { return false, refused }
	_, err := fetch(bounded(t), theirs.StandardClient(), http.MethodGet, url, nil)
	matches(t, err, refused)

	ours := rebound.Policy{Classify: func(_ rebound.Event, v *rebound.Verdict) { v.Retry = false }}
	_, err = fetch(bounded(t), rebound.NewClient(ours), http.MethodGet, url, nil)
	equal(t, "ours", as[*statusError](t, err).body, badAnswer)
}

func TestRetryableHTTPCheckAfterACancel(t *testing.T) {
	var theirChecks, ourChecks int
	theirs := retryablehttp.NewClient()
	theirs.Logger = nil
	theirs.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { theirChecks++; return false, nil }
	ours := rebound.Policy{Classify: func(rebound.Event, *rebound.Verdict) { ourChecks++ }}

	for _, client := range []*http.Client{theirs.StandardClient(), rebound.NewClient(ours)} {
		ctx, cancel := context.WithCancel(bounded(t))
		_, url := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
		_, err := fetch(ctx, client, http.MethodGet, url, nil)
		matches(t, err, context.Canceled)
	}
	equal(t, "calls of CheckRetry", theirChecks, 1)
	equal(t, "calls of Classify", ourChecks, 0)
}

// A pool finds a request by its address, and only ever sees rebound's copy.
func TestRetryableHTTPCancelRequest(t *testing.T) {
	pool := new(http.Transport)
	defer pool.CloseIdleConnections()
	cancelled := func(rt http.RoundTripper, answer http.HandlerFunc) bool {
		sent := make(chan *http.Request, 1)
		_, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			pool.CancelRequest(<-sent) //nolint:staticcheck // deprecated, and what is tested
			answer(w, r)
		})
		req, err := http.NewRequestWithContext(bounded(t), http.MethodGet, url, nil)
		must(t, err)
		sent <- req
		resp, err := rt.RoundTrip(req)
		if err != nil {
			return strings.Contains(err.Error(), "request canceled")
		}
		must(t, resp.Body.Close())
		return false
	}

	theirs := retryablehttp.NewClient()
	theirs.Logger, theirs.RetryMax, theirs.HTTPClient.Transport = nil, 0, pool
	never := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	equal(t, "theirs is cancelled", cancelled(theirs.StandardClient().Transport, never), true)

	ours := &rebound.Transport{Base: pool, Policy: rebound.Policy{MaxAttempts: 1}}
	equal(t, "ours is cancelled", cancelled(ours, reply(http.StatusOK, goodAnswer)), false)
}
