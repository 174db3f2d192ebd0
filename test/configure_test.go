package test

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/rebound/rebound"
)

func configured(t testing.TB, p rebound.Policy, settings string) rebound.Policy {
	t.Helper()
	if err := p.Configure(settings); err != nil {
		t.Fatalf("%q: %v", settings, err)
	}
	return p
}

func wantPolicy(t testing.TB, got, want rebound.Policy) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestConfigureAndSettingsAgree(t *testing.T) {
	for text, p := range map[string]rebound.Policy{
		"": {},
		"attempts=3 delay=250ms multiplier=1.5 max-delay=none jitter=0.5,1": {
			MaxAttempts: 3, BaseDelay: 250 * ms, Multiplier: 1.5, MaxDelay: rebound.NoLimit, Jitter: rebound.Jitter{Low: 0.5, High: 1},
		},
		"attempts=none schedule=0s,1m0s attempt-timeout=2s stall-timeout=none budget=1h0m0s": {
			MaxAttempts: rebound.UnlimitedAttempts, Schedule: []time.Duration{0, time.Minute},
			AttemptTimeout: 2 * sec, StallTimeout: rebound.NoLimit, Budget: time.Hour,
		},
		"retry-status=520,500 idempotent endpoints=https://a.test/v1,https://b.test fail-fast hedge": {
			ExtraStatuses: []int{520, 500}, AssumeIdempotent: true, Endpoints: []string{"https://a.test/v1", "https://b.test"}, FailFast: true, Hedge: true,
		},
		`endpoints="https://a.test/a;v=1" hedge-after=50ms`: {Endpoints: []string{"https://a.test/a;v=1"}, HedgeAfter: 50 * ms},
	} {
		wantPolicy(t, configured(t, rebound.Policy{}, text), p)
		equal(t, "Settings", p.Settings(), text)
	}
	equal(t, "a silenced delay", rebound.Policy{BaseDelay: sec, Schedule: []time.Duration{sec}}.Settings(), "schedule=1s")
	equal(t, "a password", rebound.Policy{Endpoints: []string{"https://u:SECRET@a.test"}}.Settings(), "endpoints=invalid")
}

func TestConfigureTakesSettingsAsPeopleTypeThem(t *testing.T) {
	want := rebound.Policy{MaxAttempts: 3, AttemptTimeout: 1500 * ms, ExtraStatuses: []int{500, 520, 521}, FailFast: true}
	for _, text := range []string{
		"attempts=3 attempt-timeout=1.5 retry-status=500,520-521 fail-fast",
		"attempts=3;attempt-timeout=1500ms; retry-status=500,520,521 ;fail-fast=true;",
		"\ufeff# retries\r\nAttempts = 3\r\n\r\nATTEMPT_TIMEOUT = 1.5s # slow\r\nretry_status = 500, 520-521\r\nFail-Fast = Yes\r\n",
		`"attempts=3 attempt-timeout=1.5s retry-status=500,520-521 fail-fast=on"`,
		"--attempts='3'\t--attempt-timeout=“1.5s”\u00a0--retry-status=\"500, 520 - 521\" --fail-fast",
		"attempts=9 retry-status=599 attempts=3 attempt-timeout=1.5 retry-status=500,520-521 fail-fast=1",
	} {
		wantPolicy(t, configured(t, rebound.Policy{}, text), want)
	}
}

func TestConfigureSkipsLinesThatBeginWithASemicolon(t *testing.T) {
	for _, text := range []string{
		"attempts=3\n;idempotent=true\n",
		"\ufeff; retries\r\nattempts=3\r\n\t; hedge; idempotent",
		";idempotent\rattempts=3",
		"\";idempotent\nattempts=3\"",
		";attempts=3", // no line ends, as from "$UNSET;attempts=3"
	} {
		wantPolicy(t, configured(t, rebound.Policy{}, text), rebound.Policy{MaxAttempts: 3})
	}
	wantPolicy(t, configured(t, rebound.Policy{}, ";idempotent\n"), rebound.Policy{})
}

func TestEndpointsAreAtMostAHundred(t *testing.T) {
	var entries []string
	for i := range 101 {
		entries = append(entries, fmt.Sprintf("https://%d.test", i))
	}
	equal(t, "a hundred", configured(t, rebound.Policy{}, "endpoints="+strings.Join(entries[:100], ",")).Validate(), nil)
	wantText(t, rebound.Policy{Endpoints: entries}.Validate(), "Policy.Endpoints: 101 entries are over the limit of 100")
	wantText(t, new(rebound.Policy).Configure("endpoints="+strings.Join(entries, ",")), `"endpoints": 101 entries are over the limit of 100`)
}

func TestAnEndpointsHostHasNoCommaOrQuote(t *testing.T) {
	for _, entry := range []string{"https://a.test,https://b.test", `https://a.test"`} {
		wantText(t, rebound.Policy{Endpoints: []string{entry}}.Validate(), "entry 1 has a comma or a quote in its host")
	}
}

func TestConfigureChangesOnlyWhatItNames(t *testing.T) {
	before := rebound.Policy{MaxAttempts: 2, Budget: sec, ExtraStatuses: []int{500, 501}, HedgeAfter: sec, Limiter: new(rebound.Limiter)}
	wantPolicy(t, configured(t, before, " \r\n"), before)
	wantPolicy(t, configured(t, before, "budget=default retry-status=520 hedge=false"),
		rebound.Policy{MaxAttempts: 2, ExtraStatuses: []int{520}, Limiter: before.Limiter})
	equal(t, "the old list", before.ExtraStatuses[0], 500)
	equal(t, "a delay for a schedule", configured(t, rebound.WebhookPolicy(), "delay=2 schedule=default").BaseDelay, 2*sec)
}

func TestConfigureErrors(t *testing.T) {
	for text, want := range map[string]string{
		"atempts=3":                          `"atempts": there is no such setting to give the value "3"`,
		"attempts=0":                         `"attempts": "0" is not`,
		"attempts 3":                         `"attempts": it needs a value`,
		"delay=1 s":                          `"delay": its value is followed by "s"`,
		"budget=5 min":                       `"budget": its value is followed by "min"`,
		"retry-status=500 502":               `"retry-status": its value is followed by "502"`,
		"budget=5\nhegde":                    `"hegde": there is no such setting`,
		"hedge hegde":                        `"hegde": there is no such setting`,
		"budget=":                            `"budget": it needs a value`,
		"budget=10x\x1b":                     `"budget": "10x\x1b" is not`,
		"attempts=3,budget=10s":              `"attempts": "3,budget=10s" is not`,
		"retry-status=404":                   `"retry-status": 404 is never retried`,
		"hedge=maybe":                        `"hedge": "maybe" is not`,
		"delay=1":                            `"delay": "1" has no effect beside a schedule`,
		"a\x00t\x00":                         "UTF-16",
		"endpoints=a.test":                   `"endpoints": entry 1 is not an absolute URL`,
		"endpoints=https://u:SECRET@a":       `"endpoints": entry 1 has a user`,
		"endpoint=https://u:SECRET@a":        `"endpoint": unknown name`,
		"endpoints=http://a http://SECRET@b": "join endpoints with commas",
		"attempts=3, endpoints=https://u:SECRET@a": `"attempts"`,
	} {
		p := rebound.WebhookPolicy()
		err := p.Configure("stall-timeout=1 " + text)
		wantText(t, err, want)
		equal(t, "has the password", strings.Contains(strings.ToUpper(err.Error()), "SECRET"), false)
		wantPolicy(t, p, rebound.WebhookPolicy())
	}
}

func FuzzConfigure(f *testing.F) {
	f.Add("attempts=none delay=0 multiplier=1e3 jitter=none; budget=0.5\r\nretry-status=500, 520-524 hedge-after=none")
	f.Add(`schedule=1,2m idempotent=no endpoints="http://a.test/x;y,http://[::1]:80" fail-fast # why`)
	f.Fuzz(func(t *testing.T, text string) {
		var p rebound.Policy
		if err := p.Configure(text); err != nil {
			wantPolicy(t, p, rebound.Policy{})
			equal(t, "a control character in the error", strings.ContainsFunc(err.Error(), unicode.IsControl), false)
			return
		}
		equal(t, "Validate", p.Validate(), nil)
		again := configured(t, rebound.Policy{}, p.Settings())
		equal(t, "Settings", again.Settings(), p.Settings())
		if !strings.Contains(strings.Join(p.Endpoints, ""), `"`) { // which Settings escapes
			wantPolicy(t, again, p)
		}
	})
}

// Decoders and fmt look for these, so having one would change released programs.
func TestPolicyHasNoTextMethods(t *testing.T) {
	for _, name := range []string{"Set", "String", "Decode", "MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText"} {
		_, has := reflect.TypeFor[*rebound.Policy]().MethodByName(name)
		equal(t, name, has, false)
	}
}

func TestPolicyOfALiveClientCanChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current atomic.Pointer[rebound.Policy]
		current.Store(&rebound.Policy{MaxAttempts: 2, BaseDelay: ms})
		tr := &rebound.Transport{
			Base: slowly(10*ms, fail(errRefused)), DisableThrottle: true,
			PolicyFor: func(_ *http.Request, p *rebound.Policy) { *p = *current.Load() },
		}
		change := time.Now().Add(sec + 1)
		time.AfterFunc(time.Until(change), func() {
			p := *current.Load()
			if err := p.Configure("attempts=4"); err != nil {
				t.Error(err)
			}
			current.Store(&p)
		})
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 100 {
					want := 2
					if time.Now().After(change) {
						want = 4
					}
					if got := new(rebound.Error); !errors.As(fetch(tr, get(t, mockURL)).err, &got) || got.Attempts != want {
						t.Errorf("got %v, want %d attempts", got, want)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestPolicyForComesBeforeWithPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &rebound.Transport{
			Base: fail(errRefused), Policy: rebound.Policy{ExtraStatuses: []int{500}, Endpoints: []string{"http://a.test"}},
			PolicyFor: func(req *http.Request, p *rebound.Policy) {
				p.MaxAttempts, p.ExtraStatuses[0], p.Endpoints[0] = len(req.URL.Path), 501, "http://b.test"
			},
		}
		ctx := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.MaxAttempts *= 2 })
		wantError(t, fetch(tr, get(t, mockURL+"ab")).err, rebound.ReasonAttempts, 3)
		wantError(t, fetch(tr, request(ctx, "GET", mockURL+"a", nil)).err, rebound.ReasonAttempts, 4)
		equal(t, "the Transport's own", tr.Policy.Settings(), "retry-status=500 endpoints=http://a.test")
	})
}
