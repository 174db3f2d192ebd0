package fetch

import (
	"context"
	"strings"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

const (
	// maxOwnWait stands in for a request's default budget, in waits that no
	// count of attempts bounds.
	maxOwnWait = 2 * time.Minute

	// reasonRetryTime is --retry-max-time running out.
	reasonRetryTime rebound.Reason = "retry-max-time"
)

// timeLimits holds all requests of a run to the same limits: those to mirrors,
// after redirects and after starting over.
type timeLimits struct {
	*retries
	start       time.Time     // of the first request
	downloading time.Duration // which no budget counts
}

func (l *timeLimits) used() time.Duration { return time.Since(l.start) - l.downloading }

func (l *timeLimits) budgeted() bool {
	return l.policy.Budget != 0 && l.policy.Budget != rebound.NoLimit
}

func (l *timeLimits) spent() bool { return l.budgeted() && l.used() >= l.policy.Budget }

// nextBudget returns the Budget of a request that is about to be sent.
func (l *timeLimits) nextBudget() time.Duration {
	if l.start.IsZero() {
		l.start = time.Now()
	} else if l.budgeted() {
		return max(console.Rounded(l.policy.Budget-l.used()), time.Millisecond)
	}
	return l.policy.Budget
}

// pastRetryTime reports whether --retry-max-time has run out by the end of wait.
func (l *timeLimits) pastRetryTime(wait time.Duration) bool {
	return l.retryTime > 0 && wait > l.retryTime-time.Since(l.start)
}

// forbids returns the limit that rules out a wait between two requests, or "". A
// counted wait is one of a limited number, for which a default budget has room.
func (l *timeLimits) forbids(ctx context.Context, wait time.Duration, counted bool) rebound.Reason {
	budget := l.policy.Budget
	if budget == 0 && !counted {
		budget = maxOwnWait
	}
	switch deadline, ok := ctx.Deadline(); {
	case ok && wait >= time.Until(deadline):
		return rebound.ReasonDeadline
	case l.pastRetryTime(wait):
		return reasonRetryTime
	case budget != 0 && wait >= budget-l.used():
		return rebound.ReasonBudget
	}
	return ""
}

// sleep returns early if ctx ends, which the next request then reports.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// gaveUp is the failure of a request that might have passed with more retries.
func (l *timeLimits) gaveUp(cause string, e rebound.Event) error {
	ending := strings.NewReplacer("--attempts", l.attemptsFlag, "("+string(reasonRetryTime)+")", "(raise --retry-max-time to try for longer)")
	return exit.Failf(exit.Temporary, "%s; %s", cause, ending.Replace(console.GaveUp(e)))
}
