package jobs

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/jobs"
)

const attempts = 5

type contender struct {
	name   string
	client jobs.Client
}

// contenders has rebound first.
var contenders = []contender{
	{"rebound", withLimiter},
	{"go-retryablehttp", func(_ jobs.Job, base http.RoundTripper) http.RoundTripper { return retryable(base) }},
	{"with x/time/rate", paced(1)},
	{"at twice the rate", paced(2)},
	{"failsafe-go limiter", failsafeLimiter},
	{"AWS adaptive", awsAdaptive},
}

// adaptive are the clients that are told nothing of the server.
var adaptive = []contender{
	contenders[0],
	{"rebound, no Limiter", retriesAlone},
	{"failsafe-go adaptive", failsafeAdaptive},
	{"AWS adaptive", awsAdaptive},
}

func retriesAlone(_ jobs.Job, base http.RoundTripper) http.RoundTripper {
	return &rebound.Transport{Base: base, DisableThrottle: true}
}

func withLimiter(j jobs.Job, base http.RoundTripper) http.RoundTripper {
	return &rebound.Transport{Base: base, Policy: rebound.Policy{Limiter: &rebound.Limiter{Rate: j.Rate}}}
}

// rightRate is what the server's manual would tell each client to keep to.
func rightRate(j jobs.Job) float64 { return j.Limit.PerSecond() / float64(max(j.Clients, 1)) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func retryable(base http.RoundTripper) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient, c.Logger, c.RetryMax = &http.Client{Transport: base}, nil, attempts-1
	return &retryablehttp.RoundTripper{Client: c}
}

// paced puts the limiter under the retries, so that it holds those too.
func paced(factor float64) jobs.Client {
	return func(j jobs.Job, base http.RoundTripper) http.RoundTripper {
		limiter := rate.NewLimiter(min(rate.Limit(factor*rightRate(j)), rate.Inf), 1)
		return retryable(roundTripper(func(req *http.Request) (*http.Response, error) {
			if err := limiter.Wait(req.Context()); err != nil {
				return nil, err
			}
			return base.RoundTrip(req)
		}))
	}
}

// failsafeLimiter is told the limit's shape too: a window's requests may go at once.
func failsafeLimiter(j jobs.Job, base http.RoundTripper) http.RoundTripper {
	retries := failsafeRetries()
	if math.IsInf(rightRate(j), 1) {
		return failsafehttp.NewRoundTripper(base, retries)
	}
	limiter := ratelimiter.NewSmoothBuilderWithMaxRate[*http.Response](time.Duration(float64(time.Second) / rightRate(j)))
	if w, ok := j.Limit.(jobs.Window); ok {
		limiter = ratelimiter.NewBurstyBuilder[*http.Response](uint(w.Size/max(j.Clients, 1)), w.Period)
	}
	return failsafehttp.NewRoundTripper(base, retries, limiter.WithMaxWaitTime(24*time.Hour).Build())
}

// failsafeAdaptive has the limiter's defaults, but a call waits for its permit.
func failsafeAdaptive(_ jobs.Job, base http.RoundTripper) http.RoundTripper {
	limiter := adaptivelimiter.NewBuilder[*http.Response]().WithMaxWaitTime(24 * time.Hour).Build()
	return failsafehttp.NewRoundTripper(base, failsafeRetries(), limiter)
}

func failsafeRetries() retrypolicy.RetryPolicy[*http.Response] {
	return failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(attempts).WithBackoff(time.Second, 30*time.Second).Build()
}

// awsCodes are the errors that AWS's services give with these statuses. The first
// two are throttling errors.
var awsCodes = map[int]string{
	http.StatusTooManyRequests:    "TooManyRequestsException",
	http.StatusServiceUnavailable: "SlowDown",
	http.StatusGatewayTimeout:     "GatewayTimeout",
}

// awsAdaptive runs the SDK's own retry middleware.
func awsAdaptive(_ jobs.Job, base http.RoundTripper) http.RoundTripper {
	mode := retry.AddWithMaxAttempts(retry.NewAdaptiveMode(), attempts)
	retries := retry.NewAttemptMiddleware(mode, func(req any) any { return req })
	return roundTripper(func(req *http.Request) (resp *http.Response, err error) {
		send := func(context.Context, middleware.FinalizeInput) (out middleware.FinalizeOutput, _ middleware.Metadata, err error) {
			if resp, err = base.RoundTrip(req); err == nil && awsCodes[resp.StatusCode] != "" {
				err = &smithyhttp.ResponseError{
					Response: &smithyhttp.Response{Response: resp},
					Err:      &smithy.GenericAPIError{Code: awsCodes[resp.StatusCode]},
				}
			}
			return out, middleware.Metadata{}, err
		}
		if _, _, err = retries.HandleFinalize(ticking{req.Context()}, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(send)); err != nil {
			return nil, err
		}
		return resp, nil
	})
}

// ticking makes each of the SDK's sleeps take some time. It rounds its wait for
// a token down to nothing, and would spin for ever on a clock that stands still.
type ticking struct{ context.Context }

func (c ticking) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return c.Context.Done()
}
