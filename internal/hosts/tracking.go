package hosts

import (
	"time"

	"github.com/rebound/rebound/internal/balance"
	"github.com/rebound/rebound/internal/span"
)

// tracking is what failover, failing fast and hedging need to know of a host.
// Only a host that they are used on has one.
type tracking struct {
	breaker breaker
	latency latency
	health  balance.Health
	load    balance.Load
	outage  balance.Outage
}

// Track makes h keep track of its health and of its answers' times. Down,
// Probe and HedgeDelay need that.
func (h *Host) Track() {
	if h.tracked.Load() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracking == nil {
		h.tracking = new(tracking)
	}
	h.idle.Store(false)
	h.tracked.Store(true)
}

// observe takes in a result, under the host's lock.
func (s *CallState) observe(r Result, now time.Time) {
	h, t := s.Host, s.Host.tracking
	switch {
	case r.Signal == Answered:
		t.breaker.answer(now)
		t.latency.add(r.Took)
		t.health.Record(false, now)
		if s.Balanced {
			t.load.Sample(r.Took, now)
		}
		h.publish()
		return
	case r.Probe:
		t.breaker.probed(now)
	}
	waited := span.Forever
	if r.Abandoned {
		waited = r.Caller.Timeout
	}
	if r.Faulty && !s.weighed && !t.hurried(waited) {
		s.weighed = true
		t.health.Record(true, now)
		h.publish()
	}
	// An attempt that began before the last answer says less than that answer.
	if r.Signal != Failed && r.Signal != Refused || s.blamed || r.Began.Before(t.breaker.answered) || t.hurried(waited) {
		return
	}
	s.blamed, t.breaker.lastTook = true, r.Took
	if r.Abandoned {
		t.breaker.lastTook = waited
	}
	t.breaker.fail(r.Caller.Path, waited, now)
	h.publish()
}

// hurried reports whether even the healthy host often takes longer.
func (t *tracking) hurried(timeout time.Duration) bool {
	return t.latency.known() && timeout < t.latency.p95
}

// publish copies out what every call reads, so that it needs no lock.
func (h *Host) publish() {
	if failing := h.tracking.breaker.failures >= downAfter; h.failing.Load() != failing {
		h.failing.Store(failing)
	}
	if ailing := h.tracking.health.Sick(true); h.ailing.Load() != ailing {
		h.ailing.Store(ailing)
	}
	if l := &h.tracking.latency; l.known() && h.hedgeDelay.Load() != int64(l.hedgeDelay()) {
		h.hedgeDelay.Store(int64(l.hedgeDelay()))
	}
}

// Down reports whether c should keep away from h.
func (h *Host) Down(c Caller) bool {
	if !h.failing.Load() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tracking.breaker.down(c)
}

// Sick reports whether h goes last among endpoints.
func (h *Host) Sick(balanced bool) bool {
	if !h.ailing.Load() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tracking.health.Sick(balanced)
}

// Transition returns the start or end of h's outage, to one of the calls that ask
// after recording a result. h is out while calls keep away from it: once it is
// down or, if they have a choice, sick; and until it is neither.
func (h *Host) Transition(choice, balanced bool, now time.Time) (balance.Transition, bool) {
	if !h.failing.Load() && !h.ailing.Load() && !h.out.Load() {
		return balance.Transition{}, false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tracking
	out := h.failing.Load() || (choice || t.outage.Active()) && t.health.Sick(balanced)
	h.out.Store(out)
	return t.outage.Set(out, now)
}

// Trial reports whether a call should try h, although it is sick.
func (h *Host) Trial(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tracking.health.Trial(now)
}

// Load returns how busy and how quick h is.
func (h *Host) Load() balance.Load {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tracking.load
}

// AddInFlight changes the count of the balanced requests that h has yet to answer.
func (h *Host) AddInFlight(n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tracking.load.InFlight += n
}

// Probe reports whether c may try h, although it is down. A costly probe is one
// whose caller could be answered elsewhere, and will lose that if h hangs. It
// comes less often, which leaves the task to cheap ones while there are any.
func (h *Host) Probe(c Caller, costly bool, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	var late time.Duration
	if costly {
		late = span.Scale(h.tracking.breaker.lastTook, 2)
	}
	if h.tracking.hurried(c.Timeout) {
		late = max(late, hurriedProbeGap)
	}
	return h.tracking.breaker.probe(late, now)
}

// UntilProbe returns the time until a call will be let through to h.
func (h *Host) UntilProbe(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(h.tracking.breaker.nextProbe.Sub(now), 0)
}

// Demote notes that h asked to be left alone until a time.
func (h *Host) Demote(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.demoted.Load(); old == nil || until.After(*old) {
		h.demoted.Store(&until)
	}
}

// Demoted reports whether that time is still to come.
func (h *Host) Demoted(now time.Time) bool {
	until := h.demoted.Load()
	return until != nil && now.Before(*until)
}

// HedgeDelay returns how long it takes for an answer of h's to be unusually
// late, or zero if that is not known yet.
func (h *Host) HedgeDelay() time.Duration { return time.Duration(h.hedgeDelay.Load()) }

// HalfDown reports whether h has had half of the failures that take it down.
func (h *Host) HalfDown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tracking.breaker.failures >= downAfter/2
}

// ShortOfTokens reports whether retries have used up half of h's tokens.
func (h *Host) ShortOfTokens(allWaits time.Duration, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	return h.bucket.tokens < capacity/2
}
