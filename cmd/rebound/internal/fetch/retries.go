package fetch

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/internal/span"
	"github.com/rebound/rebound/internal/values"
)

// retries are the flags that say what is tried again, and for how long.
type retries struct {
	policy      rebound.Policy
	maxTime     time.Duration // -m, for the whole run; 0 is no limit
	attemptTime attemptTime   // -m under --retry

	retryTime    time.Duration // --retry-max-time; 0 is no limit
	fixedDelay   bool          // --retry-delay
	attemptsFlag string        // the one that a message should name
}

func (r *retries) define(f *flags.Set) {
	p := &f.Policy
	f.Func("stall-timeout", "", flags.Into(&p.StallTimeout, values.Limit))
	f.Func("retry-status", "", flags.Onto(&p.ExtraStatuses, values.Statuses))
	f.BoolVar(&p.AssumeIdempotent, "idempotent", false, "")
	f.FuncP("max-time", "m", "", flags.Into(&r.maxTime, flags.CurlLimit))

	f.Func("retry", "", func(text string) error {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < 0 {
			return fmt.Errorf("%q is not a whole number from 0", text)
		}
		p.MaxAttempts = min(n, rebound.UnlimitedAttempts-1) + 1
		p.ExtraStatuses = append(p.ExtraStatuses, http.StatusRequestTimeout, http.StatusInternalServerError)
		return nil
	})
	f.Func("retry-delay", "", func(text string) error {
		d, err := values.Duration(text)
		if d > 0 || r.fixedDelay { // 0 asks for the usual backoff
			p.BaseDelay, r.fixedDelay = d, d > 0
		}
		return err
	})
	f.Func("retry-max-time", "", flags.Into(&r.retryTime, flags.CurlLimit))
	f.Switch("retry-all-errors", "", func() {
		for status := 500; status < 600; status++ {
			p.ExtraStatuses = append(p.ExtraStatuses, status)
		}
	})
	f.Bool("retry-connrefused", true, "") // a refused connection is always retried
}

// settle makes the policy, once all flags have been read.
func (r *retries) settle(f *flags.Set) error {
	r.policy, r.attemptsFlag = f.Policy, "--attempts"
	p := &r.policy
	p.HedgeAfter = rebound.NoLimit // curl does not race a read that hangs
	if f.Changed("retry") {
		r.attemptsFlag = "--retry"
		if p.MaxAttempts != 1 {
			r.attemptTime, r.maxTime = attemptTime(r.maxTime), 0
		}
	}
	if r.fixedDelay {
		if f.Changed("schedule") {
			return exit.Usagef("--retry-delay has no effect with --schedule: give one or the other")
		}
		p.Multiplier, p.Jitter = cmp.Or(p.Multiplier, 1), cmp.Or(p.Jitter, rebound.Jitter{Low: 1, High: 1})
	}
	if r.maxTime > 0 || f.Changed("retry-max-time") { // the default must not undercut them
		p.Budget = cmp.Or(p.Budget, rebound.NoLimit)
	}
	return nil
}

// outOfTime is the failure of a request whose maxTime is up.
func (r *retries) outOfTime() error {
	return exit.CurlTimedOut.Mark(exit.Failf(exit.Temporary, "-m of %v exceeded", r.maxTime))
}

// attemptTimeout returns the AttemptTimeout of a request, whose default must not
// undercut -m.
func (r *retries) attemptTimeout(plainWrite bool) time.Duration {
	switch p := &r.policy; {
	case p.AttemptTimeout != 0:
		return p.AttemptTimeout
	case r.attemptTime > 0:
		// This is never reached, but the default budget grows with it, and so has
		// room for every attempt.
		return span.Scale(time.Duration(r.attemptTime), float64(p.MaxAttempts))
	case r.maxTime > 0 && (plainWrite || p.MaxAttempts == 1):
		return rebound.NoLimit // it will not be sent again, so cutting it short gains nothing
	}
	return 0
}

// attemptsAfter returns the MaxAttempts that are left once some are spent.
func (r *retries) attemptsAfter(spent int) int {
	attempts := r.policy.MaxAttempts
	if spent == 0 || attempts == rebound.UnlimitedAttempts {
		return attempts
	}
	for more := attempts == 0; more; { // only the policy knows its default
		attempts++
		_, more = r.policy.Delay(attempts)
	}
	return attempts - spent
}
