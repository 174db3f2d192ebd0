package cost

import (
	"net/http"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/rebound/rebound"
)

// No limit binds and no hedge is due, so that only a success is measured.
const (
	neverReached = 1e9 // requests a second
	hedgeAfter   = time.Second
)

// stacks limit, break, hedge and retry. rebound can also fail over.
var stacks = []library{
	{"bare", func(base http.RoundTripper) http.RoundTripper { return base }, 0},
	{"rebound", func(base http.RoundTripper) http.RoundTripper {
		return &rebound.Transport{Base: base, Policy: rebound.Policy{
			Limiter:   &rebound.Limiter{Rate: neverReached, Burst: neverReached},
			Endpoints: []string{memoryURL, "http://standby.test/"},
			FailFast:  true, HedgeAfter: hedgeAfter,
		}}
	}, 0},
	{"rehttp+hedgedhttp+gobreaker+rate", func(base http.RoundTripper) http.RoundTripper {
		limiter := rate.NewLimiter(neverReached, neverReached)
		breaker := gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{})
		hedged, err := hedgedhttp.NewRoundTripper(hedgeAfter, 2, sender(func(req *http.Request) (*http.Response, error) {
			if err := limiter.Wait(req.Context()); err != nil {
				return nil, err
			}
			return breaker.Execute(func() (*http.Response, error) { return base.RoundTrip(req) })
		}))
		if err != nil {
			panic(err)
		}
		return named("rehttp").wrap(hedged)
	}, overallLimit},
	{"failsafe", func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base,
			failsafehttp.NewRetryPolicyBuilder().WithMaxRetries(retries).WithBackoff(time.Second, 30*time.Second).Build(),
			hedgepolicy.NewWithDelay[*http.Response](hedgeAfter),
			circuitbreaker.NewWithDefaults[*http.Response](),
			ratelimiter.NewBursty[*http.Response](neverReached, time.Second),
			timeout.New[*http.Response](attemptTimeout))
	}, overallLimit},
}

func getThrough(b *testing.B, send sender) func() {
	w := newWorkload(b, http.MethodGet, memoryURL)
	return func() { w.once(b, send) }
}

// BenchmarkStack is for the allocations.
func BenchmarkStack(b *testing.B) {
	for _, l := range stacks {
		b.Run("lib="+l.name, func(b *testing.B) {
			b.ReportAllocs()
			for get := getThrough(b, l.client(memory{})); b.Loop(); {
				get()
			}
		})
	}
}

// BenchmarkPairedStack is for the times, against rehttp alone and against the
// other stacks. Run it with -benchtime 31x.
func BenchmarkPairedStack(b *testing.B) {
	const calls = 10_000
	ours := stacks[1]
	for _, peer := range append([]library{named("rehttp")}, stacks[2:]...) {
		b.Run(peer.name, func(b *testing.B) {
			paired(b, calls, getThrough(b, ours.client(memory{})), getThrough(b, peer.client(memory{})))
		})
	}
	b.Run("all cores:one", func(b *testing.B) {
		send := ours.client(memory{})
		from := func(cores int) func() {
			return func() {
				var wg sync.WaitGroup
				for range cores {
					wg.Go(func() {
						get := getThrough(b, send)
						for range 2 * calls / cores {
							get()
						}
					})
				}
				wg.Wait()
			}
		}
		paired(b, 1, from(runtime.GOMAXPROCS(0)), from(1))
	})
}
