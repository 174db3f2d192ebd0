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
	"github.com/rebound/rebound/internal/values"
)

// retries are the flags that say what is tried again, and for how long.
type retries struct {
	policy  rebound.Policy
	maxTime time.Duration // -m; 0 is no limit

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
	if f.Changed("retry") {
		r.attemptsFlag = "--retry"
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

// attemptTimeout returns the AttemptTimeout of a request. Under -m, one that
// will not be sent again has nothing to gain from being cut short.
func (r *retries) attemptTimeout(plainWrite bool) time.Duration {
	if r.maxTime > 0 && (plainWrite || r.policy.MaxAttempts == 1) {
		return cmp.Or(r.policy.AttemptTimeout, rebound.NoLimit)
	}
	return r.policy.AttemptTimeout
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
