package rebound

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rebound/rebound/internal/values"
)

// Configure changes the fields that settings names, and no others:
//
//	attempts=3 delay=100ms budget=10s retry-status=500,520-524 hedge
//
// Spaces, semicolons or new lines stand between settings, and # starts a
// comment. In a text with line ends, so does a ; at the start of a line.
// The names are attempts, delay, multiplier, max-delay, schedule,
// jitter, attempt-timeout, stall-timeout, budget, retry-status, idempotent,
// endpoints, fail-fast, hedge and hedge-after, in any case and with - or _.
// A duration is Go's, or plain seconds. A list replaces the old one. The value
// none lifts a limit, and default unsets a field.
//
// An error names the setting at fault, and leaves p as it was. An empty string
// changes nothing, so both of these work:
//
//	err := p.Configure(os.Getenv("RETRY"))
//	flag.Func("retry", "retry settings", p.Configure)
func (p *Policy) Configure(settings string) error {
	pairs, err := values.Pairs(settings)
	if err != nil {
		return fmt.Errorf("rebound: settings: %w", err)
	}
	next := *p
	fields := next.fields()
	for i, pair := range pairs {
		if pair.Trails && fields.named(pair.Name) == nil && !secret(pair.Name) {
			return fmt.Errorf("rebound: setting %q: its value is followed by %q, which is no setting; write a value without spaces, as in 1m30s or 500,502",
				pairs[i-1].Name, pair.Name)
		}
		if err := fields.set(pair); err != nil {
			return settingError(pair, err)
		}
	}
	for _, pair := range pairs {
		if f := fields.named(pair.Name); f.silenced() && f.get() != "" && !strings.EqualFold(pair.Value, "default") {
			return settingError(pair, fmt.Errorf("%q has no effect beside a schedule; add schedule=default", pair.Value))
		}
	}
	*p = next
	return nil
}

// Settings returns the fields that are set, as [Policy.Configure] reads them. It
// leaves out those that Configure cannot name, and those that a Schedule overrides.
func (p Policy) Settings() string {
	var pairs []string
	for _, f := range p.fields() {
		switch value := f.get(); {
		case value == "" || f.silenced():
		case f.isSwitch:
			pairs = append(pairs, f.name)
		default:
			pairs = append(pairs, f.name+"="+values.Written(value))
		}
	}
	return strings.Join(pairs, " ")
}

func (fs fields) set(pair values.Pair) error {
	f := fs.named(pair.Name)
	switch {
	case f == nil:
		var names []string
		for _, f := range fs {
			names = append(names, f.name)
		}
		return fmt.Errorf("there is no such setting to give the value %q; the names are %s", pair.Value, strings.Join(names, ", "))
	case pair.Bare && f.isSwitch:
		return f.set("true")
	case pair.Value == "":
		return fmt.Errorf("it needs a value, as in %s=default", f.name)
	}
	return f.set(pair.Value)
}

// settingError quotes nothing that looks like a URL, which may hold a password.
// A misplaced space or comma can put one under any name.
func settingError(pair values.Pair, err error) error {
	switch {
	case secret(pair.Name):
		return errors.New("rebound: settings: a URL stands where a name should; join endpoints with commas")
	case secret(pair.Value) && pair.Name != "endpoints":
		return fmt.Errorf("rebound: setting %q: unknown name or bad value, which is not shown since it may hold a password", pair.Name)
	}
	return fmt.Errorf("rebound: setting %q: %w", pair.Name, err)
}

func secret(text string) bool { return strings.ContainsAny(text, "@/?") }
