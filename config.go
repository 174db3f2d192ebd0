package rebound

import (
	"cmp"
	"time"

	"github.com/rebound/rebound/internal/backoff"
	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/route"
	"github.com/rebound/rebound/internal/span"
)

const (
	defaultAttemptTimeout  = 30 * time.Second
	defaultStallTimeout    = time.Minute
	defaultBudget          = 2 * time.Minute
	defaultMaxBufferedBody = 10 << 20
	defaultExcuses         = 5
)

// A config is a Policy with its defaults, cut up for each part. It never
// changes, so calls share it.
type config struct {
	policy  Policy // for the fields that have no default, such as the hooks
	invalid error

	waits       backoff.Backoff // before it is fitted to a call's time
	longestHint time.Duration   // a call gives up sooner than wait longer
	freeHints   bool            // waiting for one is not charged to the budget
	excuses     int             // how many refusals that the Limiter provoked spend no attempt
	budgetLimit budget.Limit

	classifier  classifier
	exchange    exchange.Config
	routing     route.Config
	throttle    bool
	idle        *exchange.IdleCloser
	racesHangs  bool  // a read that takes half of the time left gets a twin
	bufferLimit int64 // how much of a request body is worth copying
}

// doConfig returns the config of [Do], which has only the limits that were set.
func doConfig(p *Policy) *config {
	c := &config{policy: *p, waits: p.backoff(), longestHint: NoLimit}
	c.waits.Elastic = p.BaseDelay == 0 && len(p.Schedule) == 0
	c.routing.Endpoints, c.invalid = p.validate()
	c.exchange.AttemptTimeout = budget.Limit{Field: "AttemptTimeout", Duration: cmp.Or(p.AttemptTimeout, NoLimit)}
	c.budgetLimit = budget.Limit{Field: "Budget", Duration: cmp.Or(p.Budget, NoLimit)}
	return c
}

// requestConfig returns the config of a [Transport], but for that Transport's own state.
func requestConfig(p *Policy) *config {
	c := doConfig(p)
	c.classifier = classifier{
		extraStatuses: p.ExtraStatuses, assumeIdempotent: p.AssumeIdempotent,
		overheard: p.Classify != nil || p.OnAttempt != nil || p.OnDone != nil,
	}
	c.routing.AllWaits, c.routing.FailFast, c.routing.Balance = c.waits.Longest(), p.FailFast, p.Balance
	c.routing.Hedge = (p.Hedge || p.HedgeAfter != 0) && p.HedgeAfter != NoLimit
	c.racesHangs = p.AttemptTimeout == 0 && p.HedgeAfter != NoLimit
	c.exchange.AssumeIdempotent = p.AssumeIdempotent
	c.exchange.StallTimeout = budget.Limit{Field: "StallTimeout", Duration: cmp.Or(p.StallTimeout, defaultStallTimeout)}
	timeout := &c.exchange.AttemptTimeout
	if p.AttemptTimeout == 0 {
		timeout.Duration, timeout.Elastic = defaultAttemptTimeout, true
	}
	if p.Budget == 0 {
		// The default grows so as never to undercut what the user did set.
		waits, endless := c.routing.AllWaits, c.waits.Attempts == UnlimitedAttempts
		if endless {
			waits = 0
		}
		c.budgetLimit.Duration = max(defaultBudget, span.Add(span.Scale(timeout.Duration, 2), waits))
		c.budgetLimit.Elastic, c.longestHint = true, max(limit.MaxPause, waits)
		c.freeHints = p.Limiter != nil && !endless // or a call might never end
	}
	if p.MaxAttempts == 0 && len(p.Schedule) == 0 {
		c.excuses = defaultExcuses
	}
	if p.MaxAttempts != 1 {
		c.bufferLimit = cmp.Or(p.MaxBufferedBody, defaultMaxBufferedBody)
	}
	return c
}
