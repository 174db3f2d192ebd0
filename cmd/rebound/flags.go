package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/internal/values"
)

// errAnswered means that --help or --version has been dealt with.
var errAnswered = errors.New("answered")

// flags is a form's flag set, which starts with those that all forms have.
type flags struct {
	*pflag.FlagSet
	policy rebound.Policy

	help                  string
	wantHelp, wantVersion bool
}

func newFlags(help string) *flags {
	f := &flags{FlagSet: pflag.NewFlagSet("rebound", pflag.ContinueOnError), help: help}
	f.SetOutput(io.Discard)
	f.BoolVarP(&f.wantHelp, "help", "h", false, "")
	f.BoolVar(&f.wantVersion, "version", false, "")

	p := &f.policy
	f.Func("attempts", "", into(&p.MaxAttempts, values.Attempts))
	f.Func("delay", "", into(&p.BaseDelay, values.Delay))
	f.Func("max-delay", "", into(&p.MaxDelay, values.MaxDelay))
	f.Func("multiplier", "", into(&p.Multiplier, values.Multiplier))
	f.Func("schedule", "", into(&p.Schedule, values.Schedule))
	f.Func("jitter", "", func(text string) (err error) {
		p.Jitter.Low, p.Jitter.High, err = values.Jitter(text)
		return err
	})
	f.Func("attempt-timeout", "", into(&p.AttemptTimeout, values.Limit))
	f.Func("budget", "", into(&p.Budget, values.Limit))
	return f
}

// into sets a flag's variable: the last value wins.
func into[T any](dst *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*dst, err = parse(text)
		return err
	}
}

// onto adds to a flag's list.
func onto[T any](dst *[]T, parse func(string) ([]T, error)) func(string) error {
	return func(text string) error {
		more, err := parse(text)
		*dst = append(*dst, more...)
		return err
	}
}

func (f *flags) parse(args []string) error {
	switch err := f.Parse(args); {
	case err != nil:
		return flagError(err)
	case f.wantHelp:
		fmt.Print(f.help)
		return errAnswered
	case f.wantVersion:
		fmt.Println("rebound", version())
		return errAnswered
	}
	for _, name := range []string{"delay", "multiplier", "max-delay"} {
		if f.Changed("schedule") && f.Changed(name) {
			return usagef("--%s has no effect with --schedule: give one or the other", name)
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
			return usagef("%s is not supported: %s", name, advice)
		}
		return usagef("%s is not supported", name)
	case errors.As(err, &invalid):
		flag := invalid.GetFlag()
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		return usagef("%s: %v", name, invalid.Unwrap())
	}
	return usagef("%v", err)
}
