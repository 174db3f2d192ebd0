package route

import (
	"net/http"
	"net/url"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/hosts"
)

// A backend is one place that a call may go to, and the call's dealings with it.
type backend struct {
	hosts.CallState
	entry     *endpoint.Entry // nil without Endpoints
	own       *endpoint.Entry // the one that the call's URL lies under
	notBefore time.Time       // what its hint asked of this call
	preferred bool            // it goes first even under Balance, since a download resumes there
	unusable  bool            // it failed in a way that no retry there would mend
	tried     bool            // in this round
}

// A Target is where one attempt goes. The zero Target is the host of its URL.
type Target struct {
	backend *backend
	payer   *hosts.Host // was charged for it, as a hedge; may be nil

	// Probe says that it is down or sick, and the attempt is to find out if it still is.
	Probe bool
}

// Entry returns the target's endpoint, or nil.
func (t Target) Entry() *endpoint.Entry {
	if t.backend == nil {
		return nil
	}
	return t.backend.entry
}

func (t Target) moved() bool { return t.backend != nil && t.backend.entry != t.backend.own }

// Move points req, an attempt's copy of the request, at the target.
func (t Target) Move(req *http.Request) {
	if t.moved() {
		endpoint.Move(req, t.backend.own, t.backend.entry)
	}
}

// MoveBack puts the response from asking u in the terms of the caller's URL.
func (t Target) MoveBack(resp *http.Response, u *url.URL) {
	if t.moved() {
		endpoint.MoveBack(resp, u, t.backend.entry, t.backend.own)
	}
}

// HedgeDelay returns how long an unusually late answer takes there, or zero if
// that is not known.
func (t Target) HedgeDelay() time.Duration { return t.backend.Host.HedgeDelay() }

// AddInFlight counts a request that goes there, or takes it off again, if that matters.
func (t Target) AddInFlight(n int) {
	if t.backend != nil && t.backend.Balanced {
		t.backend.Host.AddInFlight(n)
	}
}

// Refund gives back what was charged for a hedge that is not sent after all.
func (t Target) Refund() {
	if t.payer != nil {
		t.payer.RefundHedge()
	}
}
