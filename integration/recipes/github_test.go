package recipes

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/rebound/rebound"
)

const githubError = `{"message":"` + badAnswer + `"}`

var (
	githubIssue   = reply(http.StatusOK, `{"number":1,"title":"`+goodAnswer+`"}`)
	githubRefusal = refusal(githubError)
)

func githubAt(t *testing.T, url string) *github.Client {
	client, err := NewGitHub(quick(), github.WithURLs(&url, &url), github.WithAuthToken("fake"))
	must(t, err)
	return client
}

func getIssue(ctx context.Context, client *github.Client) (string, error) {
	issue, _, err := client.Issues.Get(ctx, "owner", "repo", 1)
	return issue.GetTitle(), err
}

func TestGitHub(t *testing.T) {
	c := contract{
		call: func(t *testing.T, url string) (string, error) { return getIssue(bounded(t), githubAt(t, url)) },
		decode: func(t *testing.T, err error) (int, string) {
			e := as[*github.ErrorResponse](t, err)
			return e.Response.StatusCode, e.Message
		},
		succeed: githubIssue,
		// Without the hint, a 429 would take a minute.
		refuse: func(status int) http.HandlerFunc { return reply(status, githubError, "Retry-After", "0") },
	}
	t.Run("get", c.check)

	c.plainPOST = true
	c.call = func(t *testing.T, url string) (string, error) {
		issue, _, err := githubAt(t, url).Issues.Create(bounded(t), "owner", "repo", github.CreateIssueRequest{Title: "new"})
		return issue.GetTitle(), err
	}
	t.Run("create", c.check)
}

func primaryLimit(status int, reset time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		at := strconv.FormatInt(time.Now().Add(reset).Unix(), 10)
		reply(status, `{"message":"rate limit exceeded"}`, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", at)(w, r)
	}
}

// secondaryLimit comes with the state of the primary limit, as every answer of GitHub's does.
func secondaryLimit(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "4000")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(50*time.Minute).Unix(), 10))
		reply(status, `{"message":"slow down","documentation_url":"/rest#about-secondary-rate-limits"}`, headers...)(w, r)
	}
}

func TestGitHubLimitsArriveTyped(t *testing.T) {
	t.Run("403", func(t *testing.T) {
		s, url := serve(t, secondaryLimit(http.StatusForbidden, "Retry-After", "1"))
		_, err := getIssue(bounded(t), githubAt(t, url))
		s.requests(t, 1)
		equal(t, "wait", as[*github.AbuseRateLimitError](t, err).GetRetryAfter(), time.Second)
	})
	t.Run("403 without a hint", func(t *testing.T) {
		s, url := serve(t, secondaryLimit(http.StatusForbidden))
		_, err := getIssue(bounded(t), githubAt(t, url))
		s.requests(t, 1)
		limit := as[*github.AbuseRateLimitError](t, err)
		equal(t, "wait", limit.GetRetryAfter(), time.Minute)
		equal(t, "message", limit.Message, "slow down")
	})
	t.Run("403 that is no limit", func(t *testing.T) {
		_, url := serve(t, githubRefusal(http.StatusForbidden))
		_, err := getIssue(bounded(t), githubAt(t, url))
		equal(t, "Retry-After", as[*github.ErrorResponse](t, err).Response.Header.Get("Retry-After"), "")
	})
	t.Run("429 that outlasts the budget", func(t *testing.T) {
		s, url := serve(t, primaryLimit(http.StatusTooManyRequests, time.Hour))
		_, err := getIssue(bounded(t), githubAt(t, url))
		s.requests(t, 1)
		equal(t, "status", as[*github.RateLimitError](t, err).Response.StatusCode, http.StatusTooManyRequests)
	})
}

// NewClient's bare Base knows nothing of a host's addresses. Wrap hands over the Pool around it.
func TestGitHubKeepsThePool(t *testing.T) {
	client, err := NewGitHub(quick())
	must(t, err)
	_, bare := baseOf(client.Client()).(minuteHint).next.(*http.Transport)
	equal(t, "minuteHint is over the bare transport", bare, false)
}

func githubInMemory(t *testing.T, h http.Handler) *github.Client {
	url := "http://127.0.0.1/"
	client, err := NewGitHub(quick(), github.WithURLs(&url, &url))
	must(t, err)
	inMemory(client.Client().Transport, h, 0, 0)
	return client
}

func TestGitHub429WithoutAHintWaitsAMinute(t *testing.T) {
	for name, limit := range map[string]http.HandlerFunc{
		"secondary":   secondaryLimit(http.StatusTooManyRequests),
		"unexplained": githubRefusal(http.StatusTooManyRequests),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, start := &script{steps: []http.HandlerFunc{limit}}, time.Now()
				_, _ = getIssue(t.Context(), githubInMemory(t, s))
				s.requests(t, 2) // a second minute would pass the default budget
				equal(t, "wait, less its jitter", time.Since(start).Truncate(time.Second), time.Minute)
			})
		})
	}
}

// waitOut runs WaitOutLimits against a script, and returns how long it took.
func waitOut(t *testing.T, s *script) (string, time.Duration, error) {
	client := githubInMemory(t, s)
	start := time.Now()
	title, err := WaitOutLimits(t.Context(), func(ctx context.Context) (string, error) { return getIssue(ctx, client) })
	return title, time.Since(start), err
}

func TestWaitOutLimitsWaits(t *testing.T) {
	for name, tc := range map[string]struct {
		limit http.HandlerFunc
		times int
		wait  time.Duration
	}{
		"primary":              {primaryLimit(http.StatusForbidden, 10*time.Minute), 1, 10 * time.Minute},
		"secondary":            {secondaryLimit(http.StatusForbidden, "Retry-After", "90"), 1, 90 * time.Second},
		"secondary, no hint":   {secondaryLimit(http.StatusForbidden), 1, time.Minute},
		"secondary, twice":     {secondaryLimit(http.StatusForbidden), 2, 3 * time.Minute},
		"secondary 429":        {secondaryLimit(http.StatusTooManyRequests), 1, time.Minute},
		"secondary 429, twice": {secondaryLimit(http.StatusTooManyRequests), 2, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{steps: append(slices.Repeat([]http.HandlerFunc{tc.limit}, tc.times), githubIssue)}
				title, took, err := waitOut(t, s)
				must(t, err)
				equal(t, "title", title, goodAnswer)
				s.requests(t, tc.times+1)
				equal(t, "wait, less its jitter", took.Truncate(10*time.Second), tc.wait)
			})
		})
	}
}

func TestWaitOutLimitsStops(t *testing.T) {
	for name, tc := range map[string]struct {
		answer   http.HandlerFunc
		requests int
	}{
		"no permission": {githubRefusal(http.StatusForbidden), 1},
		"outage":        {githubRefusal(http.StatusServiceUnavailable), attempts},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{steps: []http.HandlerFunc{tc.answer}}
				_, _, err := waitOut(t, s)
				s.requests(t, tc.requests)
				equal(t, "message", as[*github.ErrorResponse](t, err).Message, badAnswer)
			})
		})
	}
	t.Run("reset beyond the budget", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			_, took, err := waitOut(t, &script{steps: []http.HandlerFunc{primaryLimit(http.StatusForbidden, time.Hour)}})
			equal(t, "wait", took, 0)
			equal(t, "reason", as[*rebound.Error](t, err).Reason, rebound.ReasonBudget)
			equal(t, "status", as[*github.RateLimitError](t, err).Response.StatusCode, http.StatusForbidden)
		})
	})
}
