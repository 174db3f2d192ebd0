package limit

import (
	"cmp"
	"time"
)

// A serial numbers a gate's requests from 1, in the order in which they went.
// It tells an answer that is news from one to a request that was already out.
type serial int64

// A flow is what a gate has sent so far.
type flow struct {
	sent     serial
	lastSent instant
	pending  int // requests with no answer yet
}

// A request is one that a gate has let go.
type request struct {
	history
	number   serial
	sent     instant
	inFlight int // as it went, itself included

	// Another route had more in flight. A queue gathers the permits on its own route, and
	// the others' quick answers would hide it, so their delay is not counted.
	minor bool
}

// A history is how a gate's server has treated one call so far.
type history struct {
	attempts     int
	refusals     int // since it was last accepted
	firstRefused serial

	// Of the last refusal: its time, its hint, and how many others were in flight.
	refused instant
	asked   time.Duration
	beside  int
}

// suspect reports whether the call has been refused so often that the fault may
// be its own.
func (h history) suspect() bool { return h.refusals >= 2 }

// remember adds r's answer to its call's history.
func (r *request) remember(now instant, a Answer) {
	switch r.attempts++; a.Verdict {
	case Accepted:
		r.history = history{attempts: r.attempts}
	case Refused:
		r.refusals, r.firstRefused = r.refusals+1, cmp.Or(r.firstRefused, r.number)
		r.refused, r.asked, r.beside = now, a.After, r.inFlight-1
	}
}
