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

// A clock holds all requests of a run to the same limits: those to mirrors,
// after redirects and after starting over.
type clock struct {
	*retries
	start       time.Time     // of the first request
	downloading time.Duration // which no budget counts
}

func (c *clock) used() time.Duration { return time.Since(c.start) - c.downloading }

func (c *clock) budgeted() bool { return c.policy.Budget != 0 && c.policy.Budget != rebound.NoLimit }

func (c *clock) spent() bool { return c.budgeted() && c.used() >= c.policy.Budget }

// nextBudget returns the Budget of a request that is about to be sent.
func (c *clock) nextBudget() time.Duration {
	if c.start.IsZero() {
		c.start = time.Now()
	} else if c.budgeted() {
		return max(console.Rounded(c.policy.Budget-c.used()), time.Millisecond)
	}
	return c.policy.Budget
}

// pastRetryTime reports whether --retry-max-time has run out by the end of wait.
func (c *clock) pastRetryTime(wait time.Duration) bool {
	return c.retryTime > 0 && wait > c.retryTime-time.Since(c.start)
}

// forbids returns the limit that rules out a wait between two requests, or "". A
// counted wait is one of a limited number, for which a default budget has room.
func (c *clock) forbids(ctx context.Context, wait time.Duration, counted bool) rebound.Reason {
	budget := c.policy.Budget
	if budget == 0 && !counted {
		budget = maxOwnWait
	}
	switch deadline, ok := ctx.Deadline(); {
	case ok && wait >= time.Until(deadline):
		return rebound.ReasonDeadline
	case c.pastRetryTime(wait):
		return reasonRetryTime
	case budget != 0 && wait >= budget-c.used():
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
func (c *clock) gaveUp(cause string, e rebound.Event) error {
	ending := strings.NewReplacer("--attempts", c.attemptsFlag, "("+string(reasonRetryTime)+")", "(raise --retry-max-time to try for longer)")
	return exit.Failf(exit.Temporary, "%s; %s", cause, ending.Replace(console.GaveUp(e)))
}
