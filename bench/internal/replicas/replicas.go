// Package replicas simulates a stream of calls that someone is waiting for, to a
// service with one or more hosts.
package replicas

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A Scenario is the calls, and the hosts that they meet.
type Scenario struct {
	Hosts  []Host
	Length time.Duration
	Rate   float64 // calls a second, at random times; zero means 100
	Paths  int     // calls go to /0, /1 and so on, at random; zero means one path
}

// A Result is what happened in one run. Its times count from the start.
type Result struct {
	Calls    []Call
	Requests [][]time.Duration // for each host, when each reached it
}

// A Call is one call's fate.
type Call struct {
	Start, Took time.Duration
	Path        int
	OK          bool
	Host        int // that answered, if OK
}

// URLs returns the hosts' base URLs. Every call is made to the first.
func (s Scenario) URLs() []string {
	urls := make([]string, len(s.Hosts))
	for i := range urls {
		urls[i] = fmt.Sprintf("http://%d.test", i)
	}
	return urls
}

// Run plays the scenario through the client that wrap returns. It must be called
// in a testing/synctest bubble.
func (s Scenario) Run(wrap func(base http.RoundTripper) http.RoundTripper, seed uint64) Result {
	srv := &service{hosts: s.Hosts, start: time.Now(), rng: rand.New(rand.NewPCG(seed, 0)), requests: make([][]time.Duration, len(s.Hosts))}
	client, rng, rate := wrap(srv), rand.New(rand.NewPCG(seed, 1)), cmp.Or(s.Rate, 100)
	var calls []Call
	for at := time.Duration(0); at < s.Length; at += time.Duration(rng.ExpFloat64() / rate * 1e9) {
		calls = append(calls, Call{Start: at, Path: rng.IntN(max(s.Paths, 1))})
	}
	var wg sync.WaitGroup
	for i := range calls {
		time.Sleep(calls[i].Start - time.Since(srv.start))
		wg.Go(func() { calls[i].play(client, s.URLs()[0]) })
	}
	wg.Wait()
	srv.mu.Lock()
	defer srv.mu.Unlock()
	return Result{calls, srv.requests}
}

func (c *Call) play(client http.RoundTripper, base string) {
	req, err := http.NewRequest(http.MethodGet, fmt.Sprint(base, "/", c.Path), nil)
	if err != nil {
		panic(err)
	}
	began := time.Now()
	resp, err := client.RoundTrip(req)
	if c.Took = time.Since(began); err == nil {
		c.OK = resp.StatusCode == http.StatusOK
		c.Host, _ = strconv.Atoi(resp.Header.Get("Host-Number"))
		_ = resp.Body.Close()
	}
}

// Between returns the part of r that started in a span of time.
func (r Result) Between(from, to time.Duration) Result {
	outside := func(at time.Duration) bool { return at < from || at >= to }
	part := Result{Calls: slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return outside(c.Start) })}
	for _, times := range r.Requests {
		part.Requests = append(part.Requests, slices.DeleteFunc(slices.Clone(times), outside))
	}
	return part
}

// Percent returns the share of the calls that match.
func (r Result) Percent(match func(Call) bool) float64 {
	n := 0
	for _, c := range r.Calls {
		if match(c) {
			n++
		}
	}
	return 100 * float64(n) / float64(len(r.Calls))
}

// Success is the percentage of calls that succeeded.
func (r Result) Success() float64 { return r.Percent(func(c Call) bool { return c.OK }) }

// Load is the number of requests per call.
func (r Result) Load() float64 {
	return float64(len(slices.Concat(r.Requests...))) / float64(len(r.Calls))
}

// Latency returns a percentile of the calls' times, failed ones too.
func (r Result) Latency(percentile float64) time.Duration {
	sorted := slices.SortedFunc(slices.Values(r.Calls), func(a, b Call) int { return cmp.Compare(a.Took, b.Took) })
	return sorted[int(percentile/100*float64(len(sorted)-1))].Took
}
