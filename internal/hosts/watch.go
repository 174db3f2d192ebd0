package hosts

import (
	"time"

	"github.com/rebound/rebound/internal/span"
)

// A watch is what failover, failing fast and hedging need to know of a host.
// Only a host that they are used on has one.
type watch struct {
	health  health
	latency latency
	credit  int // for hedges
}

// Watch makes h keep track of its health and of its answers' times. Down,
// Probe and the methods for hedges need that.
func (h *Host) Watch() {
	if h.watched.Load() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watch == nil {
		h.watch = &watch{credit: maxCredit}
	}
	h.calm.Store(false)
	h.watched.Store(true)
}

// observe takes in a result, under the host's lock.
func (v *Visit) observe(r Result) {
	h, w, now := v.Host, v.Host.watch, r.Began.Add(r.Took)
	if r.EarnsHedge {
		w.credit = min(w.credit+1, maxCredit)
	}
	switch {
	case r.Sign == Answered:
		w.health.answer(now)
		w.latency.add(r.Took)
		h.publish()
		return
	case r.Probe:
		w.health.probed(now)
	}
	waited := span.Forever
	if r.Abandoned {
		waited = r.Caller.Patience
	}
	// An attempt that began before the last answer says less than that answer.
	if r.Sign != Failed && r.Sign != Refused || v.blamed || r.Began.Before(w.health.answered) || w.hurried(waited) {
		return
	}
	v.blamed, w.health.lastTook = true, r.Took
	if r.Abandoned {
		w.health.lastTook = waited
	}
	w.health.fail(r.Caller.Path, waited, now)
	h.publish()
}

// hurried reports whether even the healthy host often takes longer.
func (w *watch) hurried(patience time.Duration) bool {
	return w.latency.known() && patience < w.latency.p95
}

// publish copies out what every call reads, so that it needs no lock.
func (h *Host) publish() {
	if failing := h.watch.health.failures >= downAfter; h.failing.Load() != failing {
		h.failing.Store(failing)
	}
	if l := &h.watch.latency; l.known() && h.hedgeDelay.Load() != int64(l.hedgeDelay()) {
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
	return h.watch.health.down(c)
}

// Probe reports whether c may try h, although it is down. A costly probe is one
// whose caller could be answered elsewhere, and will lose that if h hangs. It
// comes less often, which leaves the task to cheap ones while there are any.
func (h *Host) Probe(c Caller, costly bool, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	var late time.Duration
	if costly {
		late = span.Scale(h.watch.health.lastTook, 2)
	}
	if h.watch.hurried(c.Patience) {
		late = max(late, hurriedProbeGap)
	}
	return h.watch.health.probe(late, now)
}

// UntilProbe returns the time until a call will be let through to h.
func (h *Host) UntilProbe(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(h.watch.health.nextProbe.Sub(now), 0)
}

// Bench notes that h asked to be left alone until a time.
func (h *Host) Bench(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.benched.Load(); old == nil || until.After(*old) {
		h.benched.Store(&until)
	}
}

// Benched reports whether that time is still to come.
func (h *Host) Benched(now time.Time) bool {
	until := h.benched.Load()
	return until != nil && now.Before(*until)
}

// HedgeDelay returns how long it takes for an answer of h's to be unusually
// late, or zero if that is not known yet.
func (h *Host) HedgeDelay() time.Duration { return time.Duration(h.hedgeDelay.Load()) }

// SpendHedge reports whether the calls to h have earned another hedge, and
// charges them for it. One that goes elsewhere is free once h is halfway down:
// it takes the place of a request that h will not answer.
func (h *Host) SpendHedge(elsewhere bool) (cost int, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if elsewhere && h.watch.health.failures >= downAfter/2 {
		return 0, true
	}
	if h.watch.credit < hedgeCost {
		return 0, false
	}
	h.watch.credit -= hedgeCost
	return hedgeCost, true
}

// RefundHedge gives back the cost of a hedge that was not sent.
func (h *Host) RefundHedge(cost int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watch.credit = min(h.watch.credit+cost, maxCredit)
}

// ShortOfTokens reports whether retries have used up half of h's tokens.
func (h *Host) ShortOfTokens(allWaits time.Duration, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bucket.refill(allWaits, now)
	return h.bucket.tokens < capacity/2
}
