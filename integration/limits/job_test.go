package limits

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// baseURL is never dialled.
const baseURL = "http://127.0.0.1/"

// An api is a service with a limit, and its books.
type api struct {
	// serve answers a request at once, and returns the item that it accepted, if it did.
	serve func(w http.ResponseWriter, body []byte) (item string, ok bool)

	mu       sync.Mutex
	latency  *rand.Rand
	accepted map[string]int
	refused  int
}

func newAPI(serve func(http.ResponseWriter, []byte) (string, bool)) *api {
	return &api{serve: serve, latency: rand.New(rand.NewPCG(1, 2)), accepted: map[string]int{}}
}

// client calls a without a socket. limiter may be nil.
func (a *api) client(limiter *rebound.Limiter) *http.Client {
	return &http.Client{Transport: &rebound.Transport{Base: a, Policy: rebound.Policy{Limiter: limiter}}}
}

// RoundTrip takes a varying time each way, so that requests and answers overtake each other.
func (a *api) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	a.travel()
	defer a.travel()

	a.mu.Lock()
	defer a.mu.Unlock()
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if item, ok := a.serve(w, body); ok {
		a.accepted[item]++
	} else {
		a.refused++
	}
	return w.Result(), nil
}

func (a *api) travel() {
	a.mu.Lock()
	d := time.Duration(20+a.latency.IntN(200)) * time.Millisecond
	a.mu.Unlock()
	time.Sleep(d)
}

// A job is a number of items, which its workers send once each.
type job struct{ items, workers int }

// A result is what came of a job.
type result struct {
	job
	api  *api
	errs []error
	took time.Duration
}

func (j job) run(t *testing.T, a *api, send func(ctx context.Context, item string) error) result {
	ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
	defer cancel()
	r, began := result{job: j, api: a}, time.Now()
	var taken atomic.Int64
	var mu sync.Mutex
	var wg sync.WaitGroup
	for range j.workers {
		wg.Go(func() {
			for n := int(taken.Add(1)); n <= j.items; n = int(taken.Add(1)) {
				if err := send(ctx, strconv.Itoa(n)); err != nil {
					mu.Lock()
					r.errs = append(r.errs, err)
					mu.Unlock()
				}
			}
		})
	}
	wg.Wait()
	r.took = time.Since(began)
	t.Logf("%d items: %d lost, %d requests refused, in %v", j.items, len(r.errs), a.refused, r.took)
	return r
}

// check wants every item accepted once, within a time and a number of refusals.
func (r result) check(t *testing.T, within time.Duration, refusals int) {
	t.Helper()
	if len(r.errs) > 0 {
		t.Fatalf("%d calls failed, the first with: %v", len(r.errs), r.errs[0])
	}
	for n := 1; n <= r.items; n++ {
		if times := r.api.accepted[strconv.Itoa(n)]; times != 1 {
			t.Fatalf("item %d was accepted %d times", n, times)
		}
	}
	if r.took > within {
		t.Errorf("the job took %v, want at most %v", r.took, within)
	}
	if r.api.refused > refusals {
		t.Errorf("%d requests were refused, want at most %d", r.api.refused, refusals)
	}
}
