package recipes

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stripe/stripe-go/v85"
)

const stripeError = `{"error":{"type":"api_error","message":"` + badAnswer + `"}}`

var stripeCustomer = reply(http.StatusOK, `{"id":"cus_1","object":"customer","name":"`+goodAnswer+`"}`)

func stripeAt(url string, config *stripe.BackendConfig) *stripe.Client {
	config.URL = &url
	config.LeveledLogger = &stripe.LeveledLogger{Level: stripe.LevelNull}
	return stripe.NewClient("fake", stripe.WithBackends(stripe.NewBackendsWithConfig(config)))
}

func createCustomer(ctx context.Context, client *stripe.Client) (string, error) {
	customer, err := client.V1Customers.Create(ctx, &stripe.CustomerCreateParams{Name: stripe.String("new")})
	return customer.Name, err
}

func TestStripe(t *testing.T) {
	c := contract{
		call: func(t *testing.T, url string) (string, error) {
			return createCustomer(bounded(t), stripeAt(url, StripeConfig(quick())))
		},
		decode: func(t *testing.T, err error) (int, string) {
			e := as[*stripe.Error](t, err)
			return e.HTTPStatusCode, e.Msg
		},
		succeed: stripeCustomer,
		refuse:  refusal(stripeError),
	}
	t.Run("create", c.check)

	c.call = func(t *testing.T, url string) (string, error) {
		customer, err := stripeAt(url, StripeConfig(quick())).V1Customers.Retrieve(bounded(t), "cus_1", nil)
		return customer.Name, err
	}
	t.Run("retrieve", c.check)
}

func TestStripeShouldRetry(t *testing.T) {
	s, url := serve(t,
		reply(http.StatusConflict, stripeError, "Stripe-Should-Retry", "true"),
		reply(http.StatusServiceUnavailable, stripeError, "Stripe-Should-Retry", "false"),
		stripeCustomer)
	_, err := createCustomer(bounded(t), stripeAt(url, StripeConfig(quick())))
	s.requests(t, 2)
	equal(t, "status", as[*stripe.Error](t, err).HTTPStatusCode, http.StatusServiceUnavailable)
}

func TestStripeSlowAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := StripeConfig(quick())
		inMemory(config.HTTPClient.Transport, stripeCustomer, 79*time.Second, 0)
		name, err := createCustomer(t.Context(), stripeAt("http://127.0.0.1", config))
		must(t, err)
		equal(t, "name", name, goodAnswer)
	})
}

func TestStripeRecoversWhereTheSDKAloneDoes(t *testing.T) {
	long := reply(http.StatusOK, `{"description":"`+strings.Repeat("x", 200<<10)+`"}`)
	for name, fault := range map[string]http.HandlerFunc{
		"cut answer":         cut(10, stripeCustomer),
		"cut long answer":    cut(100<<10, long),
		"a proxy's 408 page": reply(http.StatusRequestTimeout, "<html>"),
		"a proxy's 500 page": reply(http.StatusInternalServerError, "<html>"),
		"a proxy's 520 page": reply(520, "<html>"),
		"lock timeout":       reply(http.StatusTooManyRequests, `{"error":{"code":"lock_timeout"}}`),
	} {
		for who, config := range map[string]*stripe.BackendConfig{"alone": {}, "recipe": StripeConfig(quick())} {
			t.Run(name+"/"+who, func(t *testing.T) {
				t.Parallel() // the SDK's wait cannot be shortened
				s, url := serve(t, fault, stripeCustomer)
				answer, err := createCustomer(bounded(t), stripeAt(url, config))
				must(t, err)
				equal(t, "answer", answer, goodAnswer)
				seen := s.requests(t, 2)
				equal(t, "key", seen[1].header.Get("Idempotency-Key"), seen[0].header.Get("Idempotency-Key"))
			})
		}
	}
}

func TestStripeCutAnswerIsRetriedOnlyIfThatIsSafe(t *testing.T) {
	for method, requests := range map[string]int{http.MethodGet: attempts, http.MethodPost: 1} {
		s, url := serve(t, cut(10, stripeCustomer))
		if _, err := fetch(bounded(t), StripeConfig(quick()).HTTPClient, method, url, nil); err == nil {
			t.Errorf("%s without a key: a cut answer passed for a whole one", method)
		}
		s.requests(t, requests)
	}
}
