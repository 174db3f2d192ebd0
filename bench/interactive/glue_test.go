package interactive

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/rebound/rebound"
)

// A service is what a contender has to call. Its methods are the code that a
// user of the peers writes around them, since none of them fails over.
type service struct {
	base  http.RoundTripper
	urls  []string
	limit time.Duration
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// turnKey leads to the number of hosts that a call has tried or skipped.
type turnKey struct{}

// retrying gives next the deadline, the attempts and the waits of rebound's
// InteractivePolicy. It too waits only once it has been to every host, and ends
// a call at once if no breaker lets it through. The inner policies apply to each
// attempt.
func (s service) retrying(next http.RoundTripper, inner ...failsafe.Policy[*http.Response]) http.RoundTripper {
	policy := rebound.InteractivePolicy(s.limit)
	retries := failsafehttp.NewRetryPolicyBuilder().
		WithMaxAttempts(5).
		AbortIf(func(_ *http.Response, err error) bool { return refusedByBreaker(err) }).
		WithDelayFunc(func(exec failsafe.ExecutionAttempt[*http.Response]) time.Duration {
			if exec.Attempts()%len(s.urls) != 0 {
				return 0
			}
			wait, _ := policy.Delay(exec.Attempts() / len(s.urls))
			return wait
		}).
		Build()
	stack := failsafehttp.NewRoundTripper(next, append([]failsafe.Policy[*http.Response]{retries}, inner...)...)
	return transport(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithTimeout(context.WithValue(req.Context(), turnKey{}, new(atomic.Int32)), s.limit)
		defer cancel() // the model's answers have no body
		return stack.RoundTrip(req.WithContext(ctx))
	})
}

// inTurn gives each host a breaker, and sends each retry or hedge of a call to
// the next host whose breaker lets it through.
func (s service) inTurn(breaker func(http.RoundTripper) http.RoundTripper) http.RoundTripper {
	guarded := make([]http.RoundTripper, len(s.urls))
	for i := range guarded {
		guarded[i] = breaker(s.base)
	}
	return transport(func(req *http.Request) (resp *http.Response, err error) {
		turn := req.Context().Value(turnKey{}).(*atomic.Int32)
		for range guarded {
			i := int(turn.Add(1)-1) % len(guarded)
			moved := req.Clone(req.Context())
			moved.URL.Host = strings.TrimPrefix(s.urls[i], "http://")
			if resp, err = guarded[i].RoundTrip(moved); !refusedByBreaker(err) {
				break
			}
		}
		return resp, err
	})
}
