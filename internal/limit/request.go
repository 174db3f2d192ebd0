package limit

import "time"

// A serial numbers a gate's requests from 1, in the order in which they went.
// It tells an answer that is news from one to a request that was already out.
type serial int64

// A flow is what a gate has sent so far.
type flow struct {
	sent     serial
	lastSent time.Time
	pending  int // requests with no answer yet
}

// A request is one that a gate has let go.
type request struct {
	history
	number   serial
	sent     time.Time
	inFlight int // as it went, itself included
	route    int
}

// A history is how a gate's server has treated one call so far.
type history struct {
	attempts, refusals int
	refused            time.Time // when it last was
	beside             int       // how many others were in flight then
	firstRefused       serial
}

// suspect reports whether the call has been refused so often that the fault may
// be its own.
func (h history) suspect() bool { return h.refusals >= 2 }
