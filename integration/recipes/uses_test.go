package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kelseyhightower/envconfig"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rebound/rebound"
)

// overMemory puts h behind a client, with no socket.
func overMemory(client *http.Client, h http.HandlerFunc) *http.Client {
	client.Transport.(*rebound.Transport).Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		h(w, req)
		return w.Result(), req.Context().Err()
	})
	return client
}

func TestPrice(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		primary, standby http.HandlerFunc
		want             string
	}{
		"healthy":           {reply(200, "12"), hang, "12"},
		"the primary fails": {unavailable, reply(200, "12"), "12"},
		"the primary hangs": {hang, reply(200, "12"), "12"},
		"both fail":         {unavailable, unavailable, "old"},
		"both hang":         {hang, hang, "old"},
	} {
		synctest.Test(t, func(t *testing.T) {
			backend := overMemory(NewBackend("http://primary.test", "http://standby.test"), func(w http.ResponseWriter, r *http.Request) {
				map[string]http.HandlerFunc{"primary.test": c.primary, "standby.test": c.standby}[r.URL.Host](w, r)
			})
			began := time.Now()
			price, err := Price(t.Context(), backend, "http://primary.test/price", "old")
			must(t, err)
			equal(t, name, price, c.want)
			equal(t, name+": in time", time.Since(began) <= 300*time.Millisecond, true)
		})
	}
}

func TestCrawl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var urls []string
		for i := range 300 {
			urls = append(urls, fmt.Sprintf("http://%d.test/%d", i%3, i))
		}
		began := time.Now()
		var refused, visited atomic.Int32
		client := overMemory(NewCrawler(), func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Host == "0.test" && time.Since(began) < time.Minute {
				refused.Add(1)
				reply(http.StatusTooManyRequests, "", "Retry-After", "60")(w, r)
			}
		})
		must(t, Crawl(t.Context(), client, urls, func(resp *http.Response) error {
			if resp.StatusCode == http.StatusOK {
				visited.Add(1)
			}
			return nil
		}))
		equal(t, "pages", visited.Load(), 300)
		equal(t, "requests refused", refused.Load(), 1)
	})
}

func TestCompleteAll(t *testing.T) {
	_, url := serve(t, reply(http.StatusTooManyRequests, "{}", "Retry-After-Ms", "50"), chatAnswer)
	answers, err := CompleteAll(bounded(t), slices.Repeat([]openai.ChatCompletionNewParams{chatPrompt}, 50), option.WithBaseURL(url), option.WithAPIKey("fake"))
	must(t, err)
	equal(t, "answers", len(answers), 50)
	for _, answer := range answers {
		equal(t, "answer", answer.Choices[0].Message.Content, goodAnswer)
	}
}

func TestReloadable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, reload := NewReloadable(rebound.Policy{MaxAttempts: 2})
		requests := 0
		overMemory(client, func(w http.ResponseWriter, r *http.Request) {
			requests++
			unavailable(w, r)
		})
		for _, c := range []struct {
			settings string
			valid    bool
			attempts int
		}{{"attempts=3", true, 3}, {"attempts=many", false, 3}, {"", true, 2}} {
			equal(t, "valid", reload(c.settings) == nil, c.valid)
			requests = 0
			_, _ = fetch(t.Context(), client, http.MethodGet, "http://api.test/", nil)
			equal(t, "attempts", requests, c.attempts)
		}
	})
}

// envconfig fills nil pointers to structs, and programs use it on a Policy.
func TestEnvconfigTurnsNothingOn(t *testing.T) {
	t.Setenv("APP_RETRY_MAXATTEMPTS", "2")
	var config struct{ Retry rebound.Policy }
	must(t, envconfig.Process("app", &config))
	equal(t, "Limiter", config.Retry.Limiter, nil)

	// It does fill both loggers, which must then stay silent.
	synctest.Test(t, func(t *testing.T) {
		_, err := fetch(t.Context(), overMemory(rebound.NewClient(config.Retry), unavailable), http.MethodGet, "http://api.test/", nil)
		equal(t, "status", as[*statusError](t, err).status, http.StatusServiceUnavailable)
	})
}
