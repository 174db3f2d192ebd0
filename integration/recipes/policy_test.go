package recipes

import (
	"net/http"
	"testing"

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
