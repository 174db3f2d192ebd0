// Package flags has the flags that all forms of the command share.
package flags

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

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

	Help                  string
	FullHelp              string // for --help all, if there is more to say
	wantHelp, wantVersion bool
}

// New returns the shared flags, for a form with the given help.
func New(help string) *Set {
	f := &Set{FlagSet: pflag.NewFlagSet("rebound", pflag.ContinueOnError), Help: help}
	f.SetOutput(io.Discard)
	f.BoolVarP(&f.wantHelp, "help", "h", false, "")
	f.BoolVarP(&f.wantVersion, "version", "V", false, "")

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

// Add adds one value to a flag's list.
func Add[T any](dst *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*dst = append(*dst, value)
		return err
	}
}

// Switch defines a flag without a value that calls on, in its turn among the flags.
func (f *Set) Switch(name, shorthand string, on func()) {
	f.BoolFuncP(name, shorthand, "", func(text string) error {
		given, err := strconv.ParseBool(text)
		if given {
			on()
		}
		return err
	})
}

// OnePath sets a file name. A second one, which curl would use for its second
// URL, is refused rather than ignored.
func OnePath(dst *string) func(string) error {
	return func(path string) error {
		switch {
		case path == "":
			return errors.New("the file name is empty")
		case *dst != "":
			return errors.New("can be given only once")
		}
		*dst = path
		return nil
	}
}

// CurlLimit reads one of curl's time limits. It returns 0 for no limit, which is
// also how curl spells that.
func CurlLimit(text string) (time.Duration, error) {
	if values.IsNone(text) {
		return 0, nil
	}
	return values.Duration(text)
}

// Read parses args, and answers --help and --version.
func (f *Set) Read(args []string) error {
	switch err := f.Parse(f.keepEquals(args)); {
	case err != nil:
		return flagError(err)
	case f.wantHelp && f.Arg(0) == "all":
		fmt.Print(cmp.Or(f.FullHelp, f.Help))
		return ErrAnswered
	case f.wantHelp:
		fmt.Print(f.Help)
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

// keepEquals turns -d=x into -d =x. pflag would drop the =, which curl keeps.
func (f *Set) keepEquals(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		switch arg, at := args[i], f.valueAt(args[i]); {
		case at == len(arg):
			i++ // the value, whatever it looks like
		case at > 0 && arg[at] == '=':
			args = slices.Replace(args, i, i+1, arg[:at], arg[at:])
			i++
		}
	}
	return args
}

// valueAt returns where the value begins in a bundle of short flags, len(arg)
// if the next argument is a flag's value, and else -1.
func (f *Set) valueAt(arg string) int {
	takesValue := func(flag *pflag.Flag) bool { return flag != nil && flag.NoOptDefVal == "" }
	if name, long := strings.CutPrefix(arg, "--"); long {
		if takesValue(f.Lookup(name)) {
			return len(arg)
		}
		return -1
	}
	for i := 1; i < len(arg) && arg[0] == '-'; i++ {
		if takesValue(f.ShorthandLookup(arg[i : i+1])) {
			return i + 1
		}
	}
	return -1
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
