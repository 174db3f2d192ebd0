package rebound

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/values"
)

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
