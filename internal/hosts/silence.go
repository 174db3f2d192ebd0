package hosts

import (
	"sync/atomic"
	"time"
)

// silence notices that a host's connection may have died. HTTP/2 goes on using
// such a connection, so each write would time out on it, and rightly get no retry.
type silence struct {
	pending atomic.Bool  // the next request should retire it
	cleared atomic.Int64 // in Unix nanoseconds: the last response, or retirement
}

func (s *silence) record(r Result, ended time.Time) {
	switch {
	case r.Responded:
		// Most responses write nothing, so that calls do not contend.
		const precision = 10 * time.Millisecond
		if now := ended.UnixNano(); s.pending.Load() || time.Duration(now-s.cleared.Load()).Abs() > precision {
			s.cleared.Store(now)
			s.pending.Store(false)
		}
	case r.Unanswered && !r.Retired && r.Began.UnixNano() >= s.cleared.Load():
		s.pending.Store(true)
	}
}

func (s *silence) retire(now time.Time) {
	s.cleared.Store(now.UnixNano())
	s.pending.Store(false)
}
