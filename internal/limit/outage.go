package limit

import "time"

const (
	// Probes are half an outage's length apart, up to this.
	lastProbeGap = 30 * time.Second

	// A suspect call has few attempts left, so it rests for twice an outage's
	// length, up to this.
	longestRest = 4 * time.Minute
)

// An outage is the refusals since a request was last accepted. Where they give no
// hint, it lets only probes go.
type outage struct {
	spell
	lastSent instant
	passed   serial // the last request that was accepted

	// How long outages last, once they recur as a silent window's do, and until
	// when that is remembered.
	usual     time.Duration
	forgotten instant
}

// A spell is a run of refusals. Its zero value is none.
type spell struct {
	began, latest instant
	calls         int  // not counting those that later requests have got past
	hinted        bool // the latest said how long to wait
}

func (s *spell) length() time.Duration { return s.latest.sub(s.began) }

// confirmed reports whether the refusals are the host's doing. One call's may be
// its own fault, so that takes two. A lone caller cannot show two, so where outages
// recur one is enough, for a little longer than they last.
func (o *outage) confirmed() bool {
	return o.calls > 1 || o.length() > 0 && o.length() < o.usual*3/2 && o.latest < o.forgotten
}

// probing reports whether only probes may go.
func (o *outage) probing() bool { return !o.hinted && o.confirmed() }

// next returns when a call that rests until some time may probe. Nobody rests once
// the outage is over.
func (o *outage) next(rested instant, leastGap time.Duration) instant {
	if !o.probing() {
		return 0
	}
	gap := min(max(o.length()/2, leastGap), lastProbeGap)
	return max(max(o.latest, o.lastSent).add(gap), rested)
}

// rested returns when the rest of a suspect call ends.
func (o *outage) rested(h history) instant {
	if !o.probing() {
		return 0
	}
	return h.refused.add(min(2*o.length(), longestRest))
}

// send counts a request. An outage that no probe has borne out for long is over.
func (o *outage) send(now instant) {
	if o.lastSent = now; now.sub(o.latest) > 2*longestRest {
		o.spell = spell{}
	}
}

// refused counts a refusal of the call with this history.
func (o *outage) refused(now instant, h history, hinted bool) {
	if o.began == 0 {
		o.began = now
	}
	if h.refusals == 0 || h.refused < o.began && h.firstRefused > o.passed {
		o.calls++
	}
	o.latest, o.hinted = now, hinted
}

// accepted ends the outage, and returns how long it let only probes go.
func (o *outage) accepted(now instant, n serial) (held time.Duration) {
	if o.probing() {
		held = now.sub(o.began)
	}
	if held > longHint {
		if o.usual = 0; now < o.forgotten {
			o.usual = held
		}
		o.forgotten = now.add(MaxPause)
	}
	o.spell, o.passed = spell{}, max(o.passed, n)
	return held
}
