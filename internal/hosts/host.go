package hosts

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Signal is what an attempt shows of its host.
type Signal uint8

// The health signals.
const (
	Nothing  Signal = iota // it was cancelled, or got a 5xx that is not retried, or a bad certificate
	Answered               // it got a response that needs no retry
	Limited                // it got a 429
	Refused                // its connection failed
	Failed                 // it got a 5xx that is retried, or timed out
)

// A Result is a finished attempt.
type Result struct {
	Signal     Signal
	Began      time.Time
	Took       time.Duration
	Shared     bool // other calls may have been on its connection
	Retired    bool // it was the last request on its connection
	Responded  bool
	Unanswered bool // it timed out with no response
	EarnsHedge bool

	// The rest matter only to a host that is tracked.
	Caller    Caller
	Abandoned bool // it Failed only in that the caller stopped waiting for it
	Probe     bool
	Faulty    bool // it counts against a backend: any 5xx but 501, a timeout or a failed connection
}

// A Host is what is known of one host.
type Host struct {
	key  uint64
	used atomic.Uint64

	// These spare most calls the lock.
	idle       atomic.Bool // an answer would change nothing
	tracked    atomic.Bool
	failing    atomic.Bool // it may be down
	ailing     atomic.Bool // it may be sick
	out        atomic.Bool // its outage has been told
	hedgeDelay atomic.Int64
	demoted    atomic.Pointer[time.Time]

	silence silence

	mu          sync.Mutex
	hedgeDebt   int // in calls, which pay for the hedges that were sent
	bucket      bucket
	answers     uint32 // changes when anything is answered
	retirements uint32
	tracking    *tracking // may be nil
}

// A CallState is one call's dealings with one host.
type CallState struct {
	Host     *Host
	Balanced bool // the call chooses among several hosts by their load

	ticket      ticket
	answers     uint32 // the host's, when the call last failed there
	retirements uint32 // likewise
	shared      bool   // as in that Result
	suspect     bool   // that failure may be the fault of one backend
	retired     bool   // the last attempt retired its connection
	blamed      bool   // one of the call's failures has counted towards taking the host down
	weighed     bool   // and one towards making it sick
}

func (s *CallState) lock() *Host {
	s.Host.mu.Lock()
	if s.Host.idle.Load() {
		s.Host.idle.Store(false)
	}
	return s.Host
}

// Record takes in the result of an attempt.
func (s *CallState) Record(r Result) {
	now := r.Began.Add(r.Took)
	s.Host.silence.record(r, now)
	if r.Signal == Answered && s.ticket.retries == 0 && s.Host.idle.Load() {
		return
	}
	h := s.lock()
	defer h.mu.Unlock()
	if r.EarnsHedge {
		h.hedgeDebt = max(h.hedgeDebt-1, 0)
	}
	if h.tracking != nil {
		s.observe(r, now)
	}
	if r.Signal == Answered {
		h.answers++
		h.bucket.answered(&s.ticket, now)
		if s.ticket.retries == 0 && h.bucket.settled() && h.hedgeDebt == 0 && h.tracking == nil {
			h.idle.Store(true)
		}
		return
	}
	h.bucket.failed(&s.ticket, r.Signal == Limited)
	s.answers, s.retirements, s.suspect, s.shared = h.answers, h.retirements, r.Signal == Failed, r.Shared
}

// Reserve pays for a call's first retry ahead of its backoff, if there is a
// token. allWaits is the most that all of its backoff can take.
func (s *CallState) Reserve(allWaits time.Duration, now time.Time) {
	h := s.lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	h.bucket.reserve(&s.ticket)
}

// Take reports whether the throttle lets a retry go now. If it does not, moved
// says whether other calls have got through since the last look. scale is the
// factor by which the call's waits have shrunk.
func (s *CallState) Take(allWaits time.Duration, scale float64, now time.Time) (granted, moved bool) {
	h := s.lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	return h.bucket.take(&s.ticket, passCost(scale)), h.bucket.moved(&s.ticket)
}

// Retire reports whether an attempt should be the last request on its
// connection, because that may have died, or may lead to a sick backend. The
// time is seldom needed, so it is given as a function.
func (s *CallState) Retire(now func() time.Time) bool {
	// Behind a layer-4 balancer a connection leads to one backend, and nothing
	// since the call's last failure may show that it is a healthy one.
	suspect, silent := s.suspect && !s.retired, s.Host.silence.pending.Load()
	if s.retired = false; !suspect && !silent {
		return false
	}
	h := s.lock()
	defer h.mu.Unlock()
	// Of the calls that failed together on one connection, the first retires it.
	// The others would only retire its successors.
	suspect = suspect && s.answers == h.answers && (!s.shared || s.retirements == h.retirements)
	if s.retired = suspect || h.silence.pending.Load(); s.retired {
		h.retirements++
		h.silence.retire(now())
	}
	return s.retired
}

// SpendHedge reports whether the calls to h have earned another hedge, and
// charges them for it.
func (h *Host) SpendHedge() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hedgeDebt+hedgeCost > maxHedgeDebt {
		return false
	}
	h.hedgeDebt += hedgeCost
	h.idle.Store(false)
	return true
}

// RefundHedge undoes SpendHedge.
func (h *Host) RefundHedge() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hedgeDebt = max(h.hedgeDebt-hedgeCost, 0)
}
