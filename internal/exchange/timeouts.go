package exchange

import (
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/watchdog"
)

// timeouts are an exchange's limits on time, and the watchdog that keeps them.
// Its times count from the start of the exchange.
type timeouts struct {
	watchdog.Watchdog
	config  *Config
	budget  *budget.Budget
	connect time.Duration // zero: none
	left    time.Duration // of the budget, at the start
	excused time.Duration // the upload's time, if the budget is not charged for it
}

func (t *timeouts) attempt() *budget.Limit { return &t.config.AttemptTimeout }
func (t *timeouts) stall() *budget.Limit   { return &t.config.StallTimeout }

func (t *timeouts) start(now time.Time) {
	t.left = t.budget.Left(now)
	t.Start(now, t.headersDue(0))
}

// headersDue returns when the exchange times out, if an upload last progressed
// at the given time.
func (t *timeouts) headersDue(progressed time.Duration) watchdog.Deadline {
	limit, left := t.budget.Limit(), t.left
	if limit.Elastic {
		left = span.Add(left, progressed)
	}
	if due := span.Add(progressed, t.attempt().Duration); due < left || limit.Duration == span.Forever {
		return watchdog.Deadline{At: due, Err: t.attempt()}
	}
	return watchdog.Deadline{At: left, Err: limit}
}

// connecting brings the timeout forward, until connected puts it back.
func (t *timeouts) connecting() {
	if t.connect == 0 {
		return
	}
	if now := t.Now(); now+t.connect < t.headersDue(0).At {
		limit := &budget.Limit{Field: "the time to connect", Duration: t.connect}
		t.Move(now, watchdog.Deadline{At: now + t.connect, Err: limit})
	}
}

func (t *timeouts) connected() {
	if t.connect > 0 {
		t.Move(t.Now(), t.headersDue(0))
	}
}

// progress puts the timeout off, now that so many bytes have been sent.
func (t *timeouts) progress(now time.Duration, sent int64) {
	// Socket buffers take this much at once, and a slow server reads it at this rate.
	const buffered, perSecond = 4 << 20, 16 << 10
	if t.attempt().Elastic {
		now += time.Duration(min(sent, buffered)/perSecond) * time.Second
	}
	t.Progress(now, t.headersDue(now))
}

// answered ends the wait for the headers. It returns how long that took, and
// the limit that it passed, if any.
func (t *timeouts) answered() (took time.Duration, timeout error) {
	uploaded, timeout := t.Answered()
	if took = t.Now(); t.budget.Limit().Elastic {
		t.excused = min(uploaded, took)
	}
	return took, timeout
}

// budgetLeft is for the time between the headers and the call's taking in the Result.
func (t *timeouts) budgetLeft() time.Duration {
	return span.Add(t.budget.Left(time.Now()), t.excused)
}
