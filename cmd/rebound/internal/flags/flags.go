// Package flags has the flags that all forms of the command share.
package flags

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/internal/values"
)

// ErrAnswered means that --help or --version has been dealt with.
var ErrAnswered = errors.New("answered")

// A Set is a form's flag set, which starts with those that all forms have.
type Set struct {
	*pflag.FlagSet
	Policy rebound.Policy

	help                  string
	wantHelp, wantVersion bool
}

// New returns the shared flags, for a form with the given help.
func New(help string) *Set {
	f := &Set{FlagSet: pflag.NewFlagSet("rebound", pflag.ContinueOnError), help: help}
	f.SetOutput(io.Discard)
	f.BoolVarP(&f.wantHelp, "help", "h", false, "")
	f.BoolVar(&f.wantVersion, "version", false, "")

	p := &f.Policy
	f.Func("attempts", "", Into(&p.MaxAttempts, values.Attempts))
	f.Func("delay", "", Into(&p.BaseDelay, values.Delay))
	f.Func("max-delay", "", Into(&p.MaxDelay, values.MaxDelay))
	f.Func("multiplier", "", Into(&p.Multiplier, values.Multiplier))
	f.Func("schedule", "", Into(&p.Schedule, values.Schedule))
	f.Func("jitter", "", func(text string) (err error) {
		p.Jitter.Low, p.Jitter.High, err = values.Jitter(text)
		return err
	})
	f.Func("attempt-timeout", "", Into(&p.AttemptTimeout, values.Limit))
	f.Func("budget", "", Into(&p.Budget, values.Limit))
	return f
}

// Into sets a flag's variable: the last value wins.
func Into[T any](dst *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*dst, err = parse(text)
		return err
	}
}

// Onto adds to a flag's list.
func Onto[T any](dst *[]T, parse func(string) ([]T, error)) func(string) error {
	return func(text string) error {
		more, err := parse(text)
		*dst = append(*dst, more...)
		return err
	}
}

// Read parses args, and answers --help and --version.
func (f *Set) Read(args []string) error {
	switch err := f.Parse(args); {
	case err != nil:
		return flagError(err)
	case f.wantHelp:
		fmt.Print(f.help)
		return ErrAnswered
	case f.wantVersion:
		fmt.Println("rebound", Version())
		return ErrAnswered
	}
	for _, name := range []string{"delay", "multiplier", "max-delay"} {
		if f.Changed("schedule") && f.Changed(name) {
			return exit.Usagef("--%s has no effect with --schedule: give one or the other", name)
		}
	}
	return nil
}

// instead helps someone who is porting a curl command line.
var instead = map[string]string{
	"--retry":             "use --attempts, which counts the first try too",
	"--retry-delay":       "use --delay or --schedule",
	"--retry-max-time":    "use --budget",
	"--retry-connrefused": "refused connections are always retried",
	"--retry-all-errors":  "use --retry-status and --idempotent",
	"--connect-timeout":   "use --attempt-timeout",
}

// flagError names the flag and never repeats its value, which may be a secret.
func flagError(err error) error {
	var unknown *pflag.NotExistError
	var invalid *pflag.InvalidValueError
	switch {
	case errors.As(err, &unknown):
		name := "--" + unknown.GetSpecifiedName()
		if unknown.GetSpecifiedShortnames() != "" {
			name = name[1:]
		}
		if advice, ok := instead[name]; ok {
			return exit.Usagef("%s is not supported: %s", name, advice)
		}
		return exit.Usagef("%s is not supported", name)
	case errors.As(err, &invalid):
		flag := invalid.GetFlag()
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		return exit.Usagef("%s: %v", name, invalid.Unwrap())
	}
	return exit.Usagef("%v", err)
}
