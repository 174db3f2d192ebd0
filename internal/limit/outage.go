package limit

import "time"

const (
	// Probes are half an outage's length apart, within these bounds.
	firstProbeGap = time.Second
	lastProbeGap  = 30 * time.Second

	// A suspect call has few attempts left, so it waits an outage's whole length,
	// up to this.
	longestSuspectWait = 4 * time.Minute
)

// An outage is the refusals since a request was last accepted. Where they give no
// hint, it lets only probes go. One call's refusals may be its own fault, so that
// takes two calls.
type outage struct {
	began, latest time.Time // zero if there is none
	lastSent      time.Time
	calls         int    // not counting those that later requests have got past
	passed        serial // the last request that was accepted
	hinted        bool   // the latest said how long to wait

	// A lone caller cannot show a second call. So where outages recur, as a silent
	// window's do, one call is enough, for a little longer than they last.
	usual     time.Duration // zero until there were two
	forgotten time.Time
}

func (o *outage) length() time.Duration { return o.latest.Sub(o.began) }

// confirmed reports whether the refusals are the host's doing.
func (o *outage) confirmed() bool {
	return o.calls > 1 || o.length() > 0 && o.length() < o.usual*3/2 && o.latest.Before(o.forgotten)
}

// next returns when a call with this history may probe.
func (o *outage) next(h history) time.Time {
	if o.hinted || !o.confirmed() {
		return time.Time{}
	}
	at := later(o.latest, o.lastSent).Add(min(max(o.length()/2, firstProbeGap), lastProbeGap))
	if h.suspect() {
		at = later(at, h.refused.Add(min(max(h.refused.Sub(o.began), o.usual/4), longestSuspectWait)))
	}
	return at
}

// send counts a request. An outage that no probe has borne out for long is over.
func (o *outage) send(now time.Time) {
	if o.lastSent = now; now.Sub(o.latest) > 2*longestSuspectWait {
		o.began, o.latest, o.calls = time.Time{}, time.Time{}, 0
	}
}

func (o *outage) refused(now time.Time, h history, hinted bool) {
	if o.began.IsZero() {
		o.began = now
	}
	if h.refusals == 0 || h.firstRefused > o.passed && h.refused.Before(o.began) {
		o.calls++
	}
	o.latest, o.hinted = now, hinted
}

// accepted ends the outage, and returns how long it let only probes go.
func (o *outage) accepted(now time.Time, n serial) (held time.Duration) {
	if !o.hinted && o.confirmed() {
		held = now.Sub(o.began)
	}
	if held > longHint {
		if o.usual = 0; now.Before(o.forgotten) {
			o.usual = held
		}
		o.forgotten = now.Add(MaxPause)
	}
	o.began, o.latest, o.calls, o.passed = time.Time{}, time.Time{}, 0, max(o.passed, n)
	return held
}
