package rebound

import (
	"cmp"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/span"
)

const (
	defaultMaxAttempts     = 5
	defaultBaseDelay       = time.Second
	defaultMultiplier      = 2
	defaultMaxDelay        = 30 * time.Second
	defaultAttemptTimeout  = 30 * time.Second
	defaultStallTimeout    = time.Minute
	defaultBudget          = 2 * time.Minute
	defaultMaxBufferedBody = 10 << 20
)

// settings are a Policy with its defaults filled in. They never change, so
// calls share them.
type settings struct {
	policy    Policy // for the fields that have no default, such as the hooks
	invalid   error
	overheard bool // a hook hears of successes

	backoff     backoff
	allWaits    time.Duration // the most that one call's backoff can add up to
	longestHint time.Duration // a call gives up sooner than wait longer
	freeHints   bool          // waiting for one is not charged to the budget

	attemptTimeout, stallTimeout, budget clock

	bufferLimit int64 // how much of a request body is worth copying
	endpoints   endpoint.List
	hedge       bool
}

// A clock is one of the policy's three limits on time. A pointer to it is the
// error for running out.
type clock struct {
	field   string
	limit   time.Duration
	elastic bool // it is a default, and so makes room for uploads and the Limiter
}

// settings returns the settings for req, which has its own only if something
// edits its policy.
func (t *Transport) settings(req *http.Request) (s *settings) {
	defer func() {
		if s == nil && req.Body != nil { // an edit panicked
			_ = req.Body.Close()
		}
	}()
	p := &t.Policy
	if t.PolicyFor != nil {
		p = p.edited(func(p *Policy) { t.PolicyFor(req, p) })
	}
	for _, edit := range editsIn(req.Context()) {
		p = p.edited(edit)
	}
	if p != &t.Policy {
		return p.forRequests()
	}
	if t.unedited.Load() == nil {
		t.unedited.Store(p.forRequests())
	}
	return t.unedited.Load()
}

// forDo returns the settings of [Do], which has only the clocks that were set.
func (p *Policy) forDo() *settings {
	b := p.backoff()
	endpoints, invalid := p.validate()
	return &settings{
		policy: *p, invalid: invalid, endpoints: endpoints,
		backoff: b, allWaits: b.longest(), longestHint: NoLimit,
		attemptTimeout: clock{field: "AttemptTimeout", limit: cmp.Or(p.AttemptTimeout, NoLimit)},
		budget:         clock{field: "Budget", limit: cmp.Or(p.Budget, NoLimit)},
	}
}

// forRequests returns the settings of a [Transport].
func (p *Policy) forRequests() *settings {
	s := p.forDo()
	s.hedge = (p.Hedge || p.HedgeAfter != 0) && p.HedgeAfter != NoLimit
	s.overheard = p.Classify != nil || p.OnAttempt != nil || p.OnDone != nil
	s.stallTimeout = clock{field: stallField, limit: cmp.Or(p.StallTimeout, defaultStallTimeout)}
	if p.AttemptTimeout == 0 {
		s.attemptTimeout.limit, s.attemptTimeout.elastic = defaultAttemptTimeout, true
	}
	if p.Budget == 0 {
		// The default grows so as never to undercut what the user did set.
		waits := s.allWaits
		if s.backoff.attempts == UnlimitedAttempts {
			waits = 0
		}
		s.budget.limit = max(defaultBudget, span.Add(span.Scale(s.attemptTimeout.limit, 2), waits))
		s.budget.elastic, s.longestHint = true, max(limit.MaxPause, waits)
		// With no end to the attempts either, a call would never end.
		s.freeHints = p.Limiter != nil && s.backoff.attempts != UnlimitedAttempts
	}
	if p.MaxAttempts != 1 {
		s.bufferLimit = cmp.Or(p.MaxBufferedBody, defaultMaxBufferedBody)
	}
	return s
}

// backoff treats an invalid field as unset, for [Policy.Delay].
func (p *Policy) backoff() backoff {
	b := backoff{
		attempts:   defaultMaxAttempts,
		base:       defaultBaseDelay,
		multiplier: defaultMultiplier,
		jitter:     Jitter{1, 2},
	}
	if validSchedule(p.Schedule) {
		b.schedule, b.attempts, b.jitter = p.Schedule, len(p.Schedule)+1, Jitter{0.8, 1.2}
	}
	if p.MaxAttempts > 0 {
		b.attempts = p.MaxAttempts
	}
	if p.BaseDelay > 0 {
		b.base = p.BaseDelay
	}
	if validMultiplier(p.Multiplier) {
		b.multiplier = p.Multiplier
	}
	if p.Jitter.valid() {
		b.jitter = p.Jitter
	}
	b.cap = max(defaultMaxDelay, span.Scale(b.base, b.jitter.High))
	if p.MaxDelay > 0 {
		b.cap = p.MaxDelay
	}
	return b
}
