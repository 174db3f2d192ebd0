package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// A site serves perSecond pages in each window, and says how many remain.
type site struct {
	mu            sync.Mutex
	reset         time.Time
	left, refused int
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	left, reset, ok := s.take()
	w.Header().Set("X-RateLimit-Remaining", fmt.Sprint(left))
	w.Header().Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", (reset+time.Millisecond).Seconds()))
	if !ok {
		http.Error(w, "too many requests", http.StatusTooManyRequests)
		return
	}
	fmt.Fprintln(w, "page", r.URL.Path)
}

func (s *site) take() (left int, reset time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !now.Before(s.reset) {
		s.reset, s.left = now.Add(time.Second), perSecond
	}
	if ok = s.left > 0; ok {
		s.left--
	} else {
		s.refused++
	}
	return s.left, s.reset.Sub(now), ok
}

// reopen gives the next crawl a fresh start.
func (s *site) reopen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reset, s.refused = time.Time{}, 0
}

func (s *site) refusals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}
