package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/rebound/rebound"
)

// hourlyQuota opens issues, and answers 403 once an hour's quota is spent.
func hourlyQuota(quota int) *api {
	var reset time.Time
	var left int
	return newAPI(func(w http.ResponseWriter, body []byte) (string, bool) {
		if now := time.Now(); !now.Before(reset) {
			reset, left = now.Add(time.Hour).Truncate(time.Second), quota
		}
		w.Header().Set("X-RateLimit-Limit", strconv.Itoa(quota))
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(left-1, 0)))
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
		var issue struct{ Title string }
		if left == 0 || json.Unmarshal(body, &issue) != nil {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"message":"rate limit exceeded"}`)
			return "", false
		}
		left--
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"title":%q}`, issue.Title)
		return issue.Title, true
	})
}

// openIssues needs a little over two hours' quota.
func openIssues(t *testing.T, limiter *rebound.Limiter, opts ...github.ClientOptionsFunc) result {
	a, url := hourlyQuota(500), baseURL
	client, err := github.NewClient(append(opts, github.WithHTTPClient(a.client(limiter)), github.WithURLs(&url, &url))...)
	if err != nil {
		t.Fatal(err)
	}
	return job{items: 1200, workers: 20}.run(t, a, func(ctx context.Context, title string) error {
		issue, _, err := client.Issues.Create(ctx, "owner", "repo", github.CreateIssueRequest{Title: title})
		if err == nil && issue.GetTitle() != title {
			err = fmt.Errorf("issue %q came back as %q", title, issue.GetTitle())
		}
		return err
	})
}

func TestGitHubJobOutlastsItsQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		openIssues(t, &rebound.Limiter{}, github.WithDisableRateLimitCheck()).check(t, 2*time.Hour*105/100, 0)
	})
}

func TestGitHubJobNeedsBothSettings(t *testing.T) {
	for name, run := range map[string]func(*testing.T) result{
		"no Limiter": func(t *testing.T) result { return openIssues(t, nil, github.WithDisableRateLimitCheck()) },
		// go-github then refuses calls itself, before the Limiter can hold them.
		"the client's own check": func(t *testing.T) result { return openIssues(t, &rebound.Limiter{}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if err := errors.Join(run(t).errs...); !errors.As(err, new(*github.RateLimitError)) {
					t.Errorf("got error %v, want items lost to the rate limit", err)
				}
			})
		})
	}
}
