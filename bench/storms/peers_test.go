package storms

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/storm"
)

const attempts = 5

type contender struct {
	name   string
	client storm.Client
}

// contenders has rebound first.
var contenders = []contender{
	{"rebound", func(base http.RoundTripper) http.RoundTripper { return &rebound.Transport{Base: base} }},
	{"DisableThrottle", func(base http.RoundTripper) http.RoundTripper {
		return &rebound.Transport{Base: base, DisableThrottle: true}
	}},
	{"go-retryablehttp", retryable},
	{"failsafe-go budget", func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base, failsafeRetries().WithBudget(budget.NewBuilder().Build()).Build())
	}},
	{"failsafe-go breaker", func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base, failsafeRetries().Build(), breaker())
	}},
	{"AWS standard", newAWS},
}

// delay gives every peer rebound's default waits, Retry-After as a floor
// included, so that only what each does about load differs.
func delay(attempt int, resp *http.Response) time.Duration {
	d, _ := rebound.Policy{}.Delay(attempt)
	if resp == nil {
		return d
	}
	hint, _ := rebound.RetryAfter(resp.Header, time.Now())
	return max(d, hint)
}

func retryable(base http.RoundTripper) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient, c.Logger, c.RetryMax = &http.Client{Transport: base}, nil, attempts-1
	c.Backoff = func(_, _ time.Duration, retries int, resp *http.Response) time.Duration {
		return delay(retries+1, resp)
	}
	return &retryablehttp.RoundTripper{Client: c}
}

func failsafeRetries() retrypolicy.Builder[*http.Response] {
	return failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(attempts).
		WithDelayFunc(func(exec failsafe.ExecutionAttempt[*http.Response]) time.Duration {
			return delay(exec.Attempts(), exec.LastResult())
		})
}

// breaker sits inside the retries, so a call that it refuses waits and tries
// again. Its default of a minute open after one failure would be a straw man.
func breaker() circuitbreaker.CircuitBreaker[*http.Response] {
	return circuitbreaker.NewBuilder[*http.Response]().
		HandleIf(func(resp *http.Response, err error) bool { return err != nil || resp.StatusCode != http.StatusOK }).
		WithFailureRateThreshold(0.5, 20, 10*time.Second).
		WithDelay(5 * time.Second).
		WithDelayFunc(failsafehttp.DelayFunc).
		Build()
}

// awsClient runs the SDK's own retry middleware, with its default quota.
type awsClient struct {
	base    http.RoundTripper
	retries *retry.Attempt
}

func newAWS(base http.RoundTripper) http.RoundTripper {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			var failed *smithyhttp.ResponseError
			if !errors.As(err, &failed) {
				return 0, err
			}
			return delay(attempt, failed.Response.Response), nil
		})
	})
	return awsClient{base, retry.NewAttemptMiddleware(standard, func(req any) any { return req })}
}

func (c awsClient) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	send := func(context.Context, middleware.FinalizeInput) (out middleware.FinalizeOutput, _ middleware.Metadata, err error) {
		if resp, err = c.base.RoundTrip(req); err == nil && resp.StatusCode != http.StatusOK {
			code := "ServiceUnavailable"
			if resp.StatusCode == http.StatusTooManyRequests {
				code = "TooManyRequestsException"
			}
			err = &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: resp}, Err: &smithy.GenericAPIError{Code: code}}
		}
		return out, middleware.Metadata{}, err
	}
	_, _, err = c.retries.HandleFinalize(req.Context(), middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(send))
	if err != nil {
		return nil, err
	}
	return resp, nil
}
