package replicas

import (
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Host decides what becomes of a request.
type Host func(now time.Duration, path string, rng *rand.Rand) Reply

// A Reply is what a host does, and after how long.
type Reply struct {
	After      time.Duration
	Status     int // zero: it refuses the connection
	RetryAfter int // seconds
}

// usual is about 20ms.
func usual(rng *rand.Rand) time.Duration { return time.Duration(16e6 + rng.Int64N(8e6)) }

// Answers always gives one status, in the usual time.
func Answers(status, retryAfter int) Host {
	return func(_ time.Duration, _ string, rng *rand.Rand) Reply { return Reply{usual(rng), status, retryAfter} }
}

// Healthy answers every request.
func Healthy(_ time.Duration, _ string, rng *rand.Rand) Reply {
	return Reply{After: usual(rng), Status: http.StatusOK}
}

// Refuses refuses every connection.
func Refuses(time.Duration, string, *rand.Rand) Reply { return Reply{After: time.Millisecond} }

// BlackHole never answers.
func BlackHole(time.Duration, string, *rand.Rand) Reply { return Reply{After: 24 * time.Hour} }

// During is sick between two times, and otherwise healthy.
func During(from, to time.Duration, sick Host) Host {
	return sometimes(sick, func(now time.Duration, _ string, _ *rand.Rand) bool { return from <= now && now < to })
}

// From starts a host's clock at the given time.
func From(start time.Duration, host Host) Host {
	return func(now time.Duration, path string, rng *rand.Rand) Reply { return host(now-start, path, rng) }
}

// Share is sick for a random share of the requests.
func Share(share float64, sick Host) Host {
	return sometimes(sick, func(_ time.Duration, _ string, rng *rand.Rand) bool { return rng.Float64() < share })
}

// OnPath is sick for one path.
func OnPath(dead string, sick Host) Host {
	return sometimes(sick, func(_ time.Duration, path string, _ *rand.Rand) bool { return path == dead })
}

func sometimes(sick Host, when func(time.Duration, string, *rand.Rand) bool) Host {
	return func(now time.Duration, path string, rng *rand.Rand) Reply {
		if when(now, path, rng) {
			return sick(now, path, rng)
		}
		return Healthy(now, path, rng)
	}
}

// Takes answers after a fixed time.
func Takes(d time.Duration) Host {
	return func(time.Duration, string, *rand.Rand) Reply { return Reply{After: d, Status: http.StatusOK} }
}

// SlowsDown takes longer by so much each second.
func SlowsDown(perSecond time.Duration) Host {
	return func(now time.Duration, _ string, rng *rand.Rand) Reply {
		return Reply{After: usual(rng) + time.Duration(now.Seconds()*float64(perSecond)), Status: http.StatusOK}
	}
}

// service is the base transport of the client in a run.
type service struct {
	hosts []Host
	start time.Time

	mu       sync.Mutex
	rng      *rand.Rand
	requests [][]time.Duration
}

func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	number := strings.TrimSuffix(req.URL.Host, ".test")
	i, err := strconv.Atoi(number)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	now := time.Since(s.start)
	s.requests[i] = append(s.requests[i], now)
	reply := s.hosts[i](now, req.URL.Path, s.rng)
	s.mu.Unlock()

	select {
	case <-time.After(reply.After):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if reply.Status == 0 {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	header := http.Header{"Host-Number": {number}}
	if reply.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(reply.RetryAfter))
	}
	return &http.Response{StatusCode: reply.Status, Header: header, Body: http.NoBody, Request: req}, nil
}
