package jobs

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// statusBanned is one that no client retries, and no Limit otherwise gives.
const statusBanned = http.StatusUnauthorized

// server is the base transport of every client in a run.
type server struct {
	job   Job
	start time.Time

	mu     sync.Mutex
	rng    *rand.Rand
	judge  func(time.Time, http.Header) int
	result Result
}

// RoundTrip takes a varying time both ways, so that requests overtake each
// other, and so do answers.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	const travel = 10 * time.Millisecond
	first := time.Since(s.start) == 0
	time.Sleep(s.about(travel))
	resp := &http.Response{Header: http.Header{}, Body: http.NoBody, Request: req}
	resp.StatusCode = s.status(resp.Header, first)
	if s.job.Curt && resp.StatusCode != http.StatusOK {
		time.Sleep(s.about(travel))
	} else {
		time.Sleep(s.about(s.job.answer() - travel))
	}
	return resp, nil
}

// about draws from half of d to one and a half times it.
func (s *server) about(d time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return d/2 + time.Duration(s.rng.Int64N(int64(d)))
}

func (s *server) status(h http.Header, first bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, at := &s.result, time.Since(s.start)
	status := s.judge(time.Now(), h)
	if status == http.StatusOK {
		r.Accepted = append(r.Accepted, at)
		return status
	}
	r.Refused = append(r.Refused, at)
	r.Banned = r.Banned || status == statusBanned
	if first {
		r.FirstBurst++
	}
	return status
}
