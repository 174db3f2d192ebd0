// Package jobs simulates batch jobs against servers with a rate limit or a
// finite capacity.
package jobs

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Job is a number of POSTs, and the server that they meet.
type Job struct {
	Name    string
	Items   int
	Workers int // each sends one item after another; zero sends all items at once
	Clients int // separate clients that share the workers; zero means one
	Limit   Limit
	Rate    float64       // the limit, if the client is to be told of it
	Answer  time.Duration // the mean time that an answer takes; zero means 100ms
	Curt    bool          // a refusal takes 20ms instead
	Spread  bool          // answers take from 40ms to 50s instead, evenly on a log scale

	Routes   Routes
	Oddities Oddities
	Incident Incident

	// What a Limiter has to reach, besides losing nothing.
	MaxTime    float64 // against the ideal
	MaxRefused float64 // in percent of the items
	Blind      bool    // the refusals of the first burst do not count, as when all start at once
}

// A Client wraps a transport in some way of retrying and limiting.
type Client func(job Job, base http.RoundTripper) http.RoundTripper

func (j Job) workers() int { return cmp.Or(j.Workers, j.Items) }

func (j Job) answer() time.Duration { return cmp.Or(j.Answer, 100*time.Millisecond) }

// travel returns the mean time of a request's way to the server.
func (j Job) travel() time.Duration { return min(10*time.Millisecond, j.answer()/3) }

// AttemptTimeout returns the one that j's answers need, or zero if the default will do.
func (j Job) AttemptTimeout() time.Duration {
	if j.Spread {
		return time.Minute
	}
	return 0
}

// Run plays the job. It must be called in a testing/synctest bubble. The seed
// fixes the server's draws, but not the clients' jitter.
func (j Job) Run(client Client, seed uint64) Result {
	srv := newServer(j, seed)
	clients := make([]http.RoundTripper, max(j.Clients, 1))
	for i := range clients {
		clients[i] = client(j, srv)
	}

	var (
		wg    sync.WaitGroup
		taken atomic.Int64
	)
	for w := range j.workers() {
		wg.Go(func() {
			for item := int(taken.Add(1)); item <= j.Items; item = int(taken.Add(1)) {
				if !post(clients[w%len(clients)], j.Routes.path(item)+strconv.Itoa(item)) {
					srv.lose(item)
				}
			}
		})
	}
	wg.Wait()
	r := srv.result
	r.Job, r.Took = j, time.Since(srv.start)
	return r
}

func post(client http.RoundTripper, path string) bool {
	req, err := http.NewRequest(http.MethodPost, "http://model.test"+path, strings.NewReader("item"))
	if err != nil {
		panic(err)
	}
	resp, err := client.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// Ideal returns the least time that the limit and the workers allow, if every
// answer takes the mean time.
func (j Job) Ideal() time.Duration {
	ends, counted := make([]time.Duration, j.Items), 0
	for i := range ends {
		var begins time.Duration
		if i >= j.workers() {
			begins = ends[i-j.workers()]
		}
		if j.counts(i + 1) {
			counted++
			begins = max(begins, j.Limit.earliest(counted, j.answer()))
		}
		ends[i] = begins + j.answer()
	}
	return slices.Max(ends)
}

// counts reports whether an item falls under the limit.
func (j Job) counts(item int) bool {
	return j.Routes.limited(item) && !j.Oddities.cached(item) && !j.Oddities.poisoned(item)
}
