package recipes

import (
	"net/http"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/anthropics/anthropic-sdk-go/v2"
	"golang.org/x/oauth2"

	"github.com/rebound/rebound"
)

// A recipe adds to the policy that it is given, and replaces nothing in it.
func TestRecipesKeepTheCallersPolicy(t *testing.T) {
	for name, call := range map[string]func(t *testing.T, p rebound.Policy, url string){
		"s3": func(t *testing.T, p rebound.Policy, url string) { _, _ = getObject(t, newS3(url, S3Option(p)), nil) },
		"openai": func(t *testing.T, p rebound.Policy, url string) {
			chat := chatAt(url, OpenAIOptions(p))
			_, _ = chat.Get(bounded(t), "id")
		},
		"anthropic": func(t *testing.T, p rebound.Policy, url string) {
			_, _ = messagesAt(url, AnthropicOptions(p)).Batches.List(bounded(t), anthropic.MessageBatchListParams{})
		},
		"connect": func(t *testing.T, p rebound.Policy, url string) {
			_, _ = callRPC(bounded(t), connect.NewClient(connecthttp.NewTransport(rebound.NewClient(p), url), ConnectRetries), readRPC)
		},
		"renew": func(t *testing.T, p rebound.Policy, url string) {
			_, _ = fetch(bounded(t), RenewOn401(p, func() oauth2.TokenSource { return fixedToken }), http.MethodGet, url, nil)
		},
		"stripe": func(t *testing.T, p rebound.Policy, url string) {
			_, _ = createCustomer(bounded(t), stripeAt(url, StripeConfig(p)))
		},
		"retryablehttp": func(t *testing.T, p rebound.Policy, url string) {
			_, _ = fetch(bounded(t), rebound.NewClient(LikeRetryableHTTP(p)), http.MethodGet, url, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var verdicts, retries, giveUps int
			p := quick()
			p.ExtraStatuses = []int{http.StatusLocked}
			p.Classify = func(rebound.Event, *rebound.Verdict) { verdicts++ }
			p.OnRetry = func(rebound.Event) { retries++ }
			p.OnGiveUp = func(rebound.Event) { giveUps++ }
			s, url := serve(t, reply(http.StatusLocked, "{}"))
			call(t, p, url)
			s.requests(t, attempts)
			equal(t, "calls of Classify", verdicts, attempts)
			equal(t, "calls of OnRetry", retries, attempts-1)
			equal(t, "calls of OnGiveUp", giveUps, 1)
		})
	}
}
