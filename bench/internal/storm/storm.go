// Package storm simulates many calls to a failing server.
package storm

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A Scenario is a stream of calls, and the server that they meet.
type Scenario struct {
	Name    string
	Calls   int
	Over    time.Duration // the calls start evenly over this time; zero is all at once
	Random  bool          // they start at random times instead
	Workers int           // or so many work through them, each one call at a time
	Clients int           // separate clients that share the calls; zero means one
	BadPath float64       // the share of calls that go to a path that always fails
	BadCode int           // the status of that path; zero means 503
	Timeout time.Duration // each call's deadline; zero is none
	Delay   time.Duration // rebound's BaseDelay; zero is the default
	Service time.Duration // the time that a request takes; zero means 20ms
	Server  Model

	// What the default policy has to reach; zero asks for nothing.
	MinSuccess, MaxLoad float64
	MaxPeak             int
}

// A Client wraps a transport in some way of retrying.
type Client func(base http.RoundTripper) http.RoundTripper

// A Result is what happened in one run.
type Result struct {
	Requests []time.Duration // when each reached the server, in order
	Calls    []Call
}

// A Call is one call's fate.
type Call struct {
	Start, End time.Duration
	OK, Bad    bool // Bad calls went to the bad path
}

// Run plays the scenario. It must be called in a testing/synctest bubble. The
// seed fixes the server and the calls, but not the clients' jitter.
func (s Scenario) Run(client Client, seed uint64) Result {
	rng := rand.New(rand.NewPCG(seed, 0))
	srv := &server{scenario: s, start: time.Now(), answer: s.Server(rng), tries: make([]int, s.Calls)}
	clients := make([]http.RoundTripper, max(s.Clients, 1))
	for i := range clients {
		clients[i] = client(srv)
	}
	calls := s.calls(rng)

	workers := make(chan struct{}, cmp.Or(s.Workers, s.Calls))
	var wg sync.WaitGroup
	for i := range calls {
		time.Sleep(calls[i].Start - time.Since(srv.start))
		workers <- struct{}{}
		wg.Go(func() {
			defer func() { <-workers }()
			calls[i].play(clients[i%len(clients)], i, srv.start, s.Timeout)
		})
	}
	wg.Wait()
	return Result{srv.requests, calls}
}

func (s Scenario) calls(rng *rand.Rand) []Call {
	calls := make([]Call, s.Calls)
	for i := range calls {
		share := float64(i) / float64(s.Calls)
		if s.Random {
			share = rng.Float64()
		}
		calls[i] = Call{Start: time.Duration(share * float64(s.Over)), Bad: rng.Float64() < s.BadPath}
	}
	slices.SortFunc(calls, func(a, b Call) int { return int(a.Start - b.Start) })
	return calls
}

func (c *Call) play(client http.RoundTripper, id int, start time.Time, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(timeout, 1000*time.Hour))
	defer cancel()
	path := "/good"
	if c.Bad {
		path = "/bad"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://model.test"+path+"?"+strconv.Itoa(id), nil)
	if err != nil {
		panic(err)
	}
	c.Start = time.Since(start)
	if resp, err := client.RoundTrip(req); err == nil {
		c.OK = resp.StatusCode == http.StatusOK
		_ = resp.Body.Close()
	}
	c.End = time.Since(start)
}

// Success is the percentage of calls that succeeded, the bad path's aside.
func (r Result) Success() float64 {
	var ok, all float64
	for _, c := range r.Calls {
		if !c.Bad {
			all++
		}
		if c.OK {
			ok++
		}
	}
	return 100 * ok / all
}

// Load is the number of requests per call.
func (r Result) Load() float64 { return float64(len(r.Requests)) / float64(len(r.Calls)) }

// Peak is the most requests in any 100ms, those at the very start aside.
func (r Result) Peak() int {
	first, _ := slices.BinarySearch(r.Requests, 1)
	peak := 0
	for last := first; last < len(r.Requests); last++ {
		for r.Requests[last]-r.Requests[first] >= 100*time.Millisecond {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}

// A Score is the median of each measure over several runs.
type Score struct {
	Success, Load float64
	Peak          int
}

// Median scores an odd number of runs.
func Median(runs []Result) Score {
	return Score{median(runs, Result.Success), median(runs, Result.Load), median(runs, Result.Peak)}
}

func median[T int | float64](runs []Result, measure func(Result) T) T {
	values := make([]T, len(runs))
	for i, r := range runs {
		values[i] = measure(r)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// Meets reports whether the score reaches the scenario's targets.
func (score Score) Meets(s Scenario) bool {
	return score.Success >= s.MinSuccess &&
		(s.MaxLoad == 0 || score.Load <= s.MaxLoad) &&
		(s.MaxPeak == 0 || score.Peak <= s.MaxPeak)
}
