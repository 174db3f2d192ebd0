package rebound

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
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
// endpoints, fail-fast, hedge, hedge-after and balance, in any case and with
// - or _.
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

// A field is one of a Policy's, as text.
type field struct {
	name     string
	set      func(text string) error
	get      func() string // empty if it is unset
	isSwitch bool
	schedule *[]time.Duration // that takes its place; nil if none can
}

type fields []field

// fields returns those that Configure and Settings know, bound to p.
func (p *Policy) fields() fields {
	fs := fields{
		bind("attempts", &p.MaxAttempts, values.Attempts, attemptsText),
		bind("delay", &p.BaseDelay, values.Delay, time.Duration.String).unless(&p.Schedule),
		bind("multiplier", &p.Multiplier, values.Multiplier, numberText).unless(&p.Schedule),
		bind("max-delay", &p.MaxDelay, values.MaxDelay, limitText).unless(&p.Schedule),
		bind("schedule", &p.Schedule, values.Schedule, listText(time.Duration.String)),
		bind("jitter", &p.Jitter, parseJitter, jitterText),
		bind("attempt-timeout", &p.AttemptTimeout, values.Limit, limitText),
		bind("stall-timeout", &p.StallTimeout, values.Limit, limitText),
		bind("budget", &p.Budget, values.Limit, limitText),
		bind("retry-status", &p.ExtraStatuses, values.Statuses, listText(strconv.Itoa)),
		bindSwitch("idempotent", &p.AssumeIdempotent),
		bind("endpoints", &p.Endpoints, parseEndpoints, endpointsText),
		bindSwitch("fail-fast", &p.FailFast),
		bindSwitch("hedge", &p.Hedge),
		bind("hedge-after", &p.HedgeAfter, values.Limit, limitText),
		bindSwitch("balance", &p.Balance),
	}
	hedge := fs.named("hedge")
	setHedge := hedge.set
	hedge.set = func(text string) error {
		err := setHedge(text)
		if !p.Hedge {
			p.HedgeAfter = 0 // which would keep it on
		}
		return err
	}
	return fs
}

func (fs fields) named(name string) *field {
	if i := slices.IndexFunc(fs, func(f field) bool { return f.name == name }); i >= 0 {
		return &fs[i]
	}
	return nil
}

func bind[T any](name string, value *T, parse func(string) (T, error), text func(T) string) field {
	return field{
		name: name,
		set: func(written string) (err error) {
			if *value = *new(T); !strings.EqualFold(written, "default") {
				*value, err = parse(written)
			}
			return err
		},
		get: func() string {
			if reflect.ValueOf(*value).IsZero() {
				return ""
			}
			return text(*value)
		},
	}
}

func bindSwitch(name string, on *bool) field {
	f := bind(name, on, values.Switch, strconv.FormatBool)
	f.isSwitch = true
	return f
}

func (f field) unless(schedule *[]time.Duration) field {
	f.schedule = schedule
	return f
}

func (f *field) silenced() bool { return f.schedule != nil && len(*f.schedule) > 0 }

func parseJitter(text string) (j Jitter, err error) {
	j.Low, j.High, err = values.Jitter(text)
	return j, err
}

func parseEndpoints(text string) ([]string, error) {
	entries := strings.Split(text, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	_, err := endpoint.Parse(entries)
	return entries, err
}

// unwritable escapes what would end an entry, or its quotes.
var unwritable = strings.NewReplacer(",", "%2C", `"`, "%22")

func endpointsText(entries []string) string {
	if _, err := endpoint.Parse(entries); err != nil {
		return "invalid" // and may hold a password
	}
	return listText(func(entry string) string { return unwritable.Replace(strings.TrimSpace(entry)) })(entries)
}

func attemptsText(n int) string {
	if n == UnlimitedAttempts {
		return "none"
	}
	return strconv.Itoa(n)
}

func limitText(d time.Duration) string {
	if d == NoLimit {
		return "none"
	}
	return d.String()
}

func numberText(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }
func jitterText(j Jitter) string  { return numberText(j.Low) + "," + numberText(j.High) }

func listText[T any](text func(T) string) func([]T) string {
	return func(list []T) string {
		texts := make([]string, len(list))
		for i, item := range list {
			texts[i] = text(item)
		}
		return strings.Join(texts, ",")
	}
}
