// Package plan is `rebound plan`.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/internal/backoff"
)

const (
	maxPlanRows     = 20        // or as many as a --schedule has entries
	maxPlanAttempts = 1_000_000 // the plan is worked out one attempt at a time
)

// Run prints the plan for the flags in args.
func Run(args []string) error {
	f := flags.New(help)
	if err := f.Read(args); err != nil {
		return err
	}
	if f.NArg() > 0 {
		return exit.Usagef("plan takes only flags")
	}
	return newPlan(f.Policy).print(os.Stdout)
}

// A span is the least and the most that a time can be.
type span struct{ lo, hi time.Duration }

// plus saturates at limit.
func (s span) plus(t span, limit time.Duration) span {
	return span{s.lo + min(t.lo, limit-s.lo), s.hi + min(t.hi, limit-s.hi)}
}

func (s span) String() string {
	if s.lo == s.hi {
		return planTime(s.lo)
	}
	return planTime(s.lo) + " to " + planTime(s.hi)
}

func (s span) inProse() string {
	if s.lo == s.hi {
		return planTime(s.lo)
	}
	return "between " + planTime(s.lo) + " and " + planTime(s.hi)
}

func planTime(d time.Duration) string {
	if d == rebound.NoLimit {
		return "292 years or more"
	}
	return console.Rounded(d).String()
}

// A step is the wait after an attempt, and when the next attempt starts.
type step struct {
	attempt     int
	wait, start span
	note        string
}

// A plan is what becomes of a call that fails every time.
type plan struct {
	policy rebound.Policy
	steps  []step // the first ones, and the last
	waits  span   // their sum
	giveUp span
	cut    bool // the budget can end the call, or shorten a wait
	open   bool // the call can go on past maxPlanAttempts
}

func newPlan(policy rebound.Policy) plan {
	p := plan{policy: policy, giveUp: span{lo: rebound.NoLimit}}
	budget := cmp.Or(policy.Budget, rebound.NoLimit)
	if policy.BaseDelay == 0 && len(policy.Schedule) == 0 {
		usual, _, _ := rebound.Policy{}.DelayRange(1)
		fitted, _ := backoff.Backoff{Base: usual, Elastic: true}.Fit(budget)
		policy.BaseDelay = fitted.Base
	}
	limited := budget != rebound.NoLimit
	rows := max(maxPlanRows, len(policy.Schedule))
	var start span
	for attempt := 1; attempt <= maxPlanAttempts; attempt++ {
		failed := start.plus(span{0, policy.AttemptTimeout}, budget)
		p.giveUp.hi = failed.hi
		lo, hi, more := policy.DelayRange(attempt)
		if !more {
			p.giveUp.lo = min(p.giveUp.lo, failed.lo)
			return p
		}
		s := step{attempt: attempt, wait: span{lo, hi}}
		s.start = failed.plus(s.wait, budget)
		// A call gives up once even the shortest wait would end past the budget.
		last := limited && failed.lo >= budget-lo
		switch {
		case last:
			s.note = "--budget ends it here"
		case limited && failed.hi >= budget-lo:
			s.note = "--budget may end it here"
		case limited && failed.hi > budget-hi:
			s.note = "--budget may shorten this wait"
		}
		if limited && failed.hi >= budget-lo {
			p.giveUp.lo = min(p.giveUp.lo, max(failed.lo, budget-lo))
		}
		p.cut = p.cut || s.note != ""
		if last {
			s.start = span{}
		}
		p.steps = append(p.steps[:min(len(p.steps), rows)], s)
		if last {
			return p
		}
		start, p.waits = s.start, p.waits.plus(s.wait, rebound.NoLimit)
	}
	if policy.MaxAttempts == rebound.UnlimitedAttempts {
		lo, _, _ := policy.DelayRange(rebound.UnlimitedAttempts - 1)
		start.lo = max(start.lo, budget-lo) // only the budget can end it
	}
	p.open, p.steps = true, p.steps[:min(len(p.steps), rows)]
	p.giveUp = span{min(p.giveUp.lo, start.lo), budget}
	return p
}

func (p plan) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(p.steps) > 0 {
		fmt.Fprintln(table, "attempt\tthen waits\tnext starts at")
	}
	for i, s := range p.steps {
		if s.attempt != i+1 {
			fmt.Fprintln(table, "...\t...\t...")
		}
		start := s.start.String()
		switch {
		case s.note != "" && s.start == span{}:
			start = "never (" + s.note + ")"
		case s.note != "":
			start += " (" + s.note + ")"
		}
		fmt.Fprintf(table, "%d\t%v\t%s\n", s.attempt, s.wait, start)
	}
	if p.open {
		fmt.Fprintln(table, "...\t...\t...")
	}
	fmt.Fprint(table, p.summary())
	return table.Flush()
}

func (p plan) summary() string {
	if len(p.steps) == 0 {
		return "With 1 attempt, nothing is retried.\n"
	}
	if p.policy.MaxAttempts == rebound.UnlimitedAttempts {
		switch p.policy.Budget {
		case 0:
			return "With no --budget, exec never gives up, and a request does after its default\n" +
				"budget: 2m, or twice --attempt-timeout if that is more.\n"
		case rebound.NoLimit:
			return "It never gives up.\n"
		}
	}
	text := ""
	if p.open {
		text = fmt.Sprintf("Only the first %d attempts were worked out.\n", maxPlanAttempts)
	} else if !p.cut {
		text = fmt.Sprintf("With %d attempts, the waits add up to %s.\n", p.steps[len(p.steps)-1].attempt+1, p.waits.inProse())
	}
	text += fmt.Sprintf("It gives up after %s at the earliest and %s at the latest", planTime(p.giveUp.lo), planTime(p.giveUp.hi))
	if p.policy.AttemptTimeout == 0 {
		text += ",\nif each attempt fails at once"
	}
	return text + ".\n"
}
