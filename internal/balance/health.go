// Package balance has the rules for choosing among backends that serve the same
// thing: a policy's Endpoints, or the addresses of one host. They are given the
// time, and know nothing of locks or I/O.
package balance

import "time"

const (
	// A failure weighs six answers, so weight builds up once over a seventh of
	// the calls fail. A few in a hundred never add up to eight failures' weight.
	failureWeight = 6
	sickWeight    = outageRun * failureWeight

	outageRun  = 8  // failures in a row, after which one answer shows that it is over
	ejectRun   = 3  // failures in a row, which is enough where calls are spread anyway
	healingRun = 20 // answers in a row, which a backend that fails half seldom gives

	// Trials are spaced by calls as well as by time, or a caller that makes one
	// call a minute would make nothing but trials.
	callsPerTrial = 20
	firstTrialGap = time.Second
	lastTrialGap  = 8 * time.Second
)

// Health is how a backend's calls have gone lately. Its zero value is healthy.
type Health struct {
	weight   int
	failures int // in a row
	answers  int // in a row
	sick     bool
	flaky    bool // it has answered while it was sick, so this is no plain outage

	promising bool // its last trial was answered, so the next is due at once
	passed    int  // calls that went elsewhere since the last trial
	gap       time.Duration
	nextTrial time.Time
}

// Record takes in one call's answer or failure.
func (h *Health) Record(failed bool, now time.Time) {
	switch {
	case failed:
		if !h.Sick(true) {
			h.passed, h.gap, h.nextTrial = 0, firstTrialGap, now.Add(firstTrialGap)
		}
		h.weight = min(h.weight+failureWeight, sickWeight)
		h.failures, h.answers, h.promising, h.sick = h.failures+1, 0, false, h.sick || h.weight == sickWeight
	case !h.sick:
		h.weight, h.failures = max(h.weight-1, 0), 0
	case h.failures >= outageRun && !h.flaky || h.answers+1 >= healingRun:
		*h = Health{}
	default:
		h.failures, h.answers, h.promising, h.flaky = 0, h.answers+1, true, true
	}
}

// Failures returns how many calls have failed since the last answer.
func (h *Health) Failures() int { return h.failures }

// Sick reports whether the backend goes last. eject asks for the stricter rule
// of calls that are spread over all backends.
func (h *Health) Sick(eject bool) bool { return h.sick || eject && h.failures >= ejectRun }

// Trial reports whether a call that would pass over the sick backend should try
// it instead.
func (h *Health) Trial(now time.Time) bool {
	if h.promising {
		h.promising = false // one at a time, in case it hangs
		return true
	}
	if h.passed++; h.passed <= callsPerTrial || now.Before(h.nextTrial) {
		return false
	}
	h.gap = min(2*h.gap, lastTrialGap)
	h.passed, h.nextTrial = 0, now.Add(h.gap)
	return true
}
