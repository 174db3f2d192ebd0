// Package jobs simulates batch jobs against rate-limited servers.
package jobs

import (
	"cmp"
	"math/rand/v2"
	"net/http"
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

	// What a Limiter has to reach, besides losing nothing.
	MaxTime    float64 // against the ideal
	MaxRefused float64 // in percent of the items
	Blind      bool    // the refusals of the first burst do not count, as when all start at once
}

// A Client wraps a transport in some way of retrying and limiting.
type Client func(job Job, base http.RoundTripper) http.RoundTripper

func (j Job) workers() int { return cmp.Or(j.Workers, j.Items) }

func (j Job) answer() time.Duration { return cmp.Or(j.Answer, 100*time.Millisecond) }

// Run plays the job. It must be called in a testing/synctest bubble. The seed
// fixes the server's draws, but not the clients' jitter.
func (j Job) Run(client Client, seed uint64) Result {
	srv := &server{job: j, start: time.Now(), rng: rand.New(rand.NewPCG(seed, 0))}
	srv.judge = j.Limit.judge(srv.start, srv.rng)
	clients := make([]http.RoundTripper, max(j.Clients, 1))
	for i := range clients {
		clients[i] = client(j, srv)
	}

	var (
		wg          sync.WaitGroup
		taken, lost atomic.Int64
	)
	for w := range j.workers() {
		wg.Go(func() {
			for taken.Add(1) <= int64(j.Items) {
				if !post(clients[w%len(clients)]) {
					lost.Add(1)
				}
			}
		})
	}
	wg.Wait()
	r := srv.result
	r.Job, r.Took, r.Lost = j, time.Since(srv.start), int(lost.Load())
	return r
}

func post(client http.RoundTripper) bool {
	req, err := http.NewRequest(http.MethodPost, "http://model.test/items", strings.NewReader("item"))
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
	ends := make([]time.Duration, j.Items)
	for i := range ends {
		var free time.Duration
		if i >= j.workers() {
			free = ends[i-j.workers()]
		}
		ends[i] = max(free, j.Limit.earliest(i+1)) + j.answer()
	}
	return ends[j.Items-1]
}
