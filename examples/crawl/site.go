package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// A site serves perSecond pages a second, and as many at once after a rest. It
// tells nobody that, and asks a client that goes too fast to wait a second.
type site struct {
	mu      sync.Mutex
	tokens  float64
	updated time.Time
	refused int
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.take() {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
		return
	}
	fmt.Fprintln(w, "page", r.URL.Path)
}

func (s *site) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.tokens, s.updated = min(s.tokens+perSecond*now.Sub(s.updated).Seconds(), perSecond), now
	if s.tokens < 1 {
		s.refused++
		return false
	}
	s.tokens--
	return true
}

// reopen gives the next crawl a fresh start.
func (s *site) reopen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updated, s.refused = time.Time{}, 0
}

func (s *site) refusals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}
