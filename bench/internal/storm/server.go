package storm

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A Model makes the state of one server. The function that it returns gives the
// status for a call's nth request, and is called for one request at a time.
type Model func(*rand.Rand) func(now time.Duration, nth int) int

// never is the status of a request that hangs.
const never = 0

// server is the base transport of every client in a run.
type server struct {
	scenario Scenario
	start    time.Time

	mu       sync.Mutex
	answer   func(now time.Duration, nth int) int
	tries    []int // by call
	requests []time.Duration
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	call, err := strconv.Atoi(req.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	resp := &http.Response{StatusCode: s.status(call), Header: http.Header{}, Body: http.NoBody, Request: req}
	if req.URL.Path == "/bad" {
		resp.StatusCode = cmp.Or(s.scenario.BadCode, http.StatusServiceUnavailable)
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		resp.Header.Set("Retry-After", "1")
	}
	takes := cmp.Or(s.scenario.Service, 20*time.Millisecond)
	if resp.StatusCode == never {
		takes = 24 * time.Hour
	}
	select {
	case <-time.After(takes):
		return resp, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func (s *server) status(call int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	s.requests = append(s.requests, now)
	s.tries[call]++
	return s.answer(now, s.tries[call])
}

func unless(failed bool) int {
	if failed {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// Down answers 503 between two times.
func Down(from, to time.Duration) Model {
	return func(*rand.Rand) func(time.Duration, int) int {
		return func(now time.Duration, _ int) int { return unless(from <= now && now < to) }
	}
}

// Flaky answers 503 to a random share of the requests.
func Flaky(share float64) Model {
	return func(rng *rand.Rand) func(time.Duration, int) int {
		return func(time.Duration, int) int { return unless(rng.Float64() < share) }
	}
}

// Hangs never answers a random share of the requests.
func Hangs(share float64) Model {
	return func(rng *rand.Rand) func(time.Duration, int) int {
		return func(time.Duration, int) int {
			if rng.Float64() < share {
				return never
			}
			return http.StatusOK
		}
	}
}

// FailsEach answers 503 to each call's first n requests.
func FailsEach(n int) Model {
	return func(*rand.Rand) func(time.Duration, int) int {
		return func(_ time.Duration, nth int) int { return unless(nth <= n) }
	}
}

// RateLimit passes so many requests in each second, and answers the rest 429
// with Retry-After: 1.
func RateLimit(perSecond int) Model {
	return func(*rand.Rand) func(time.Duration, int) int {
		var second time.Duration
		passed := 0
		return func(now time.Duration, _ int) int {
			if now.Truncate(time.Second) != second {
				second, passed = now.Truncate(time.Second), 0
			}
			if passed++; passed > perSecond {
				return http.StatusTooManyRequests
			}
			return http.StatusOK
		}
	}
}

// Capacity earns perSecond units of work a second, and banks or owes at most a
// tenth of that. Serving a request costs 1 and rejecting it 1/3, so enough
// retries keep it down for good.
func Capacity(perSecond float64) Model { return limited(perSecond, 0, 0) }

// Overload is a Capacity that is down from 10s to 20s.
func Overload(perSecond float64) Model { return limited(perSecond, 10*time.Second, 20*time.Second) }

func limited(perSecond float64, downFrom, downTo time.Duration) Model {
	return func(*rand.Rand) func(time.Duration, int) int {
		bank := perSecond / 10
		balance, updated := bank, time.Duration(0)
		return func(now time.Duration, _ int) int {
			balance, updated = min(balance+perSecond*(now-updated).Seconds(), bank), now
			if balance < 1 || downFrom <= now && now < downTo {
				balance = max(balance-1.0/3, -bank)
				return http.StatusServiceUnavailable
			}
			balance--
			return http.StatusOK
		}
	}
}
