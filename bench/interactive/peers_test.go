package interactive

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"

	"github.com/rebound/rebound"
)

// The peers' numbers are rebound's, so that only their rules differ. The
// breakers' own default, a minute open, would be a straw man.
const (
	tripAfter = 8 // failures in a row
	openFor   = 2 * time.Second

	hedgeAfter = 27 * ms // what rebound estimates from a healthy host
)

type contender struct {
	name   string
	client func(service) http.RoundTripper
}

// contenders has rebound first.
var contenders = []contender{
	{"rebound", func(s service) http.RoundTripper {
		p := rebound.InteractivePolicy(s.limit)
		p.Endpoints = s.urls
		return &rebound.Transport{Base: s.base, Policy: p}
	}},
	{"gobreaker", func(s service) http.RoundTripper {
		// With no hedge, only a timeout leaves time to try elsewhere.
		return s.retrying(s.inTurn(sonyBreaker), timeout.New[*http.Response](s.limit/2))
	}},
	{"hedgedhttp", func(s service) http.RoundTripper { return s.retrying(cristalHedge(s.inTurn(noBreaker))) }},
	{"both", func(s service) http.RoundTripper { return s.retrying(cristalHedge(s.inTurn(sonyBreaker))) }},
	{"failsafe-go", func(s service) http.RoundTripper { return s.retrying(s.inTurn(failsafeBreaker), failsafeHedge()) }},
}

func succeeded(resp *http.Response, err error) bool {
	return err == nil && resp.StatusCode == http.StatusOK
}

func refusedByBreaker(err error) bool {
	return errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) || errors.Is(err, circuitbreaker.ErrOpen)
}

func noBreaker(next http.RoundTripper) http.RoundTripper { return next }

// blame sends a request, and reports whether it should count against its host.
// One that was cancelled does if it was already late: under a hedge, nothing
// else shows a host that never answers.
func blame(next http.RoundTripper, req *http.Request) (resp *http.Response, blamed bool, err error) {
	began := time.Now()
	resp, err = next.RoundTrip(req)
	if errors.Is(err, context.Canceled) {
		return nil, time.Since(began) > hedgeAfter, err
	}
	return resp, !succeeded(resp, err), err
}

var errBlamed = errors.New("the host failed")

func sonyBreaker(next http.RoundTripper) http.RoundTripper {
	breaker := gobreaker.NewTwoStepCircuitBreaker[any](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= tripAfter },
		IsExcluded:  func(err error) bool { return errors.Is(err, context.Canceled) },
	})
	return transport(func(req *http.Request) (*http.Response, error) {
		done, err := breaker.Allow()
		if err != nil {
			return nil, err
		}
		resp, blamed, err := blame(next, req)
		if blamed {
			done(errBlamed)
		} else {
			done(err)
		}
		return resp, err
	})
}

func failsafeBreaker(next http.RoundTripper) http.RoundTripper {
	breaker := failsafe.With(circuitbreaker.NewBuilder[*http.Response]().
		HandleErrors(errBlamed).
		WithFailureThreshold(tripAfter).
		WithSuccessThreshold(1).
		WithDelay(openFor).
		WithDelayFunc(failsafehttp.DelayFunc).
		Build())
	return transport(func(req *http.Request) (resp *http.Response, err error) {
		_, verdict := breaker.Get(func() (*http.Response, error) {
			var blamed bool
			if resp, blamed, err = blame(next, req); blamed {
				return resp, errBlamed
			}
			return resp, nil
		})
		if refusedByBreaker(verdict) {
			return nil, verdict
		}
		return resp, err
	})
}

func cristalHedge(next http.RoundTripper) http.RoundTripper {
	renewHedgedPools()
	hedged, err := hedgedhttp.NewRoundTripper(hedgeAfter, 2, next)
	if err != nil {
		panic(err)
	}
	return hedged
}

// failsafeHedge ends its race at a success. By default any result does, even the
// refusal of the hedge by a breaker.
func failsafeHedge() failsafe.Policy[*http.Response] {
	return hedgepolicy.NewBuilderWithDelayQuantile[*http.Response](0.95, 128, 20).
		CancelIf(succeeded).
		WithBudget(budget.New()).
		Build()
}
