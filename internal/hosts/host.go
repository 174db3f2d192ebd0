package hosts

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Sign is what an attempt shows of its host.
type Sign uint8

// The signs.
const (
	Nothing  Sign = iota // it was cancelled, or got a 500 or a bad certificate
	Answered             // it got a response that needs no retry
	Limited              // it got a 429
	Refused              // its connection failed
	Failed               // it got 502, 503 or 504, or timed out
)

// A Result is a finished attempt.
type Result struct {
	Sign   Sign
	Began  time.Time
	Took   time.Duration
	Shared bool // other calls may have been on its connection

	// The rest matter only to a host that is watched.
	Caller     Caller
	Abandoned  bool // it Failed only in that the caller stopped waiting for it
	Probe      bool
	EarnsHedge bool
}

// A Host is what is known of one host.
type Host struct {
	key  uint64
	used atomic.Uint64

	// These spare most calls the lock.
	calm       atomic.Bool // an answer would change nothing
	watched    atomic.Bool
	failing    atomic.Bool // it may be down
	hedgeDelay atomic.Int64
	benched    atomic.Pointer[time.Time]

	mu          sync.Mutex
	bucket      bucket
	answers     uint32 // changes when anything is answered
	retirements uint32
	watch       *watch // may be nil
}

// A Visit is one call's dealings with one host.
type Visit struct {
	Host *Host

	ticket      ticket
	answers     uint32 // the host's, when the call last failed there
	retirements uint32 // likewise
	shared      bool   // as in that Result
	suspect     bool   // that failure may be the fault of one backend
	retired     bool   // the last attempt retired its connection
	blamed      bool   // one of the call's failures has counted against the host
}

func (v *Visit) lock() *Host {
	v.Host.mu.Lock()
	if v.Host.calm.Load() {
		v.Host.calm.Store(false)
	}
	return v.Host
}

// Record takes in the result of an attempt.
func (v *Visit) Record(r Result) {
	if r.Sign == Answered && v.ticket.retries == 0 && v.Host.calm.Load() {
		return
	}
	h := v.lock()
	defer h.mu.Unlock()
	if h.watch != nil {
		v.observe(r)
	}
	if r.Sign == Answered {
		h.answers++
		h.bucket.answered(&v.ticket, r.Began.Add(r.Took))
		if v.ticket.retries == 0 && h.bucket.settled() && h.watch == nil {
			h.calm.Store(true)
		}
		return
	}
	h.bucket.failed(&v.ticket, r.Sign == Limited)
	v.answers, v.retirements, v.suspect, v.shared = h.answers, h.retirements, r.Sign == Failed, r.Shared
}

// Reserve pays for a call's first retry ahead of its backoff, if there is a
// token. allWaits is the most that all of its backoff can take.
func (v *Visit) Reserve(allWaits time.Duration, now time.Time) {
	h := v.lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	h.bucket.reserve(&v.ticket)
}

// Take reports whether the throttle lets a retry go now. If it does not, moved
// says whether other calls have got through since the last look.
func (v *Visit) Take(allWaits time.Duration, now time.Time) (granted, moved bool) {
	h := v.lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	return h.bucket.take(&v.ticket), h.bucket.moved(&v.ticket)
}

// Retire reports whether a retry should be the last request on its connection.
// Behind a layer-4 balancer a connection leads to one backend, and nothing since
// the call's last failure shows that it is a healthy one.
func (v *Visit) Retire() bool {
	if !v.suspect || v.retired {
		v.retired = false
		return false
	}
	h := v.lock()
	defer h.mu.Unlock()
	// Of the calls that failed together on one connection, the first retires it.
	// The others would only retire its successors.
	if v.retired = v.answers == h.answers && (!v.shared || v.retirements == h.retirements); v.retired {
		h.retirements++
	}
	return v.retired
}
