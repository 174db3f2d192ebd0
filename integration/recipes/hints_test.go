package recipes

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"google.golang.org/genai"

	"github.com/rebound/rebound"
)

// hinted returns a policy under classify, and the waits that classify has asked
// for. They are noted in place of being waited.
func hinted(classify func(rebound.Event, *rebound.Verdict)) (rebound.Policy, *[]time.Duration) {
	p, waits := quick(), new([]time.Duration)
	p.Classify = func(e rebound.Event, v *rebound.Verdict) {
		classify(e, v)
		*waits, v.After = append(*waits, v.After), 0
	}
	return p, waits
}

func TestGeminiHint(t *testing.T) {
	exhausted := func(quota, delay string) string {
		return `{"error":{"code":429,"message":"` + badAnswer + `","status":"RESOURCE_EXHAUSTED","details":[
			{"@type":"type.googleapis.com/google.rpc.Help","links":[]},
			{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"` + quota + `","quotaValue":"20"}]},
			{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"` + delay + `"}]}}`
	}
	for name, tc := range map[string]struct {
		body     string
		wait     time.Duration
		requests int
	}{
		"a minute's quota": {exhausted("GenerateRequestsPerMinutePerProjectPerModel", "45.5s"), 45500 * time.Millisecond, 2},
		"a day's quota":    {exhausted("GenerateRequestsPerDayPerProjectPerModel", "20s"), 20 * time.Second, 1},
		"no hint":          {`{"error":{"code":429}}`, 0, 2},
		"not JSON":         {"slow down", 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, reply(http.StatusTooManyRequests, tc.body),
				reply(http.StatusOK, `{"candidates":[{"content":{"parts":[{"text":"`+goodAnswer+`"}]}}]}`))
			p, waits := hinted(GeminiHint)
			client, err := genai.NewClient(bounded(t), &genai.ClientConfig{
				Backend: genai.BackendGeminiAPI, APIKey: "fake",
				HTTPClient: rebound.NewClient(p), HTTPOptions: genai.HTTPOptions{BaseURL: url},
			})
			must(t, err)
			answer, err := client.Models.GenerateContent(bounded(t), "test", genai.Text("hello"), nil)
			s.requests(t, tc.requests)
			equal(t, "wait", (*waits)[0], tc.wait)
			if tc.requests == 1 {
				equal(t, "message", as[genai.APIError](t, err).Message, badAnswer)
				return
			}
			must(t, err)
			equal(t, "answer", answer.Text(), goodAnswer)
		})
	}
}

func TestOpenAIQuota(t *testing.T) {
	for kind, requests := range map[string]int{"insufficient_quota": 1, "tokens": attempts} {
		t.Run(kind, func(t *testing.T) {
			s, url := serve(t, reply(http.StatusTooManyRequests, `{"error":{"message":"`+badAnswer+`","type":"`+kind+`","code":null}}`))
			p := quick()
			p.Classify = OpenAIQuota
			_, err := complete(bounded(t), chatAt(url, OpenAIOptions(p)))
			s.requests(t, requests)
			equal(t, "type", as[*openai.Error](t, err).Type, kind)
		})
	}
}

func TestShopifyThrottle(t *testing.T) {
	const (
		done      = `{"data":{"orderClose":{}}}`
		throttled = `"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]`
		cost      = `"extensions":{"cost":{"requestedQueryCost":250,"actualQueryCost":null,
			"throttleStatus":{"maximumAvailable":1000.0,"currentlyAvailable":100,"restoreRate":50.0}}}`
	)
	for name, tc := range map[string]struct {
		body     string
		wait     time.Duration
		requests int
	}{
		"throttled":     {`{` + throttled + `,` + cost + `}`, 3 * time.Second, 2},
		"with no cost":  {`{` + throttled + `}`, 0, 2},
		"partly run":    {`{"data":{"first":{},"second":null},` + throttled + `}`, 0, 1},
		"run to a null": {`{"data":null,` + throttled + `}`, 0, 1},
		"another error": {`{"errors":[{"extensions":{"code":"MAX_COST_EXCEEDED"}}]}`, 0, 1},
		"a long answer": {`{"data":"` + strings.Repeat("x", 100<<10) + `"}`, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, reply(http.StatusOK, tc.body), reply(http.StatusOK, done))
			p, waits := hinted(ShopifyThrottle)
			text, err := fetch(bounded(t), rebound.NewClient(p), http.MethodPost, url, strings.NewReader(`{"query":"mutation"}`))
			must(t, err)
			s.requests(t, tc.requests)
			equal(t, "wait", (*waits)[0], tc.wait)
			equal(t, "the caller got the last answer, whole", text == []string{tc.body, done}[tc.requests-1], true)
		})
	}
}
