package test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

func TestInvalidPolicyNamesItsField(t *testing.T) {
	for field, policies := range map[string][]rebound.Policy{
		"MaxAttempts":     {{MaxAttempts: -1}},
		"BaseDelay":       {{BaseDelay: -1}},
		"Multiplier":      {{Multiplier: 0.5}, {Multiplier: -2}, {Multiplier: math.NaN()}, {Multiplier: math.Inf(1)}},
		"MaxDelay":        {{MaxDelay: -1}},
		"Schedule":        {{Schedule: []time.Duration{time.Second, -1}}},
		"Jitter":          {{Jitter: rebound.Jitter{Low: 2, High: 1}}, {Jitter: rebound.Jitter{Low: 0.5}}, {Jitter: rebound.Jitter{Low: -1, High: 1}}, {Jitter: rebound.Jitter{High: math.NaN()}}, {Jitter: rebound.Jitter{High: math.Inf(1)}}},
		"AttemptTimeout":  {{AttemptTimeout: -1}, {AttemptTimeout: 30}},
		"StallTimeout":    {{StallTimeout: -1}, {StallTimeout: time.Millisecond - 1}},
		"Budget":          {{Budget: -1}, {Budget: 120}},
		"ExtraStatuses":   {{ExtraStatuses: []int{500, 400}}, {ExtraStatuses: []int{401}}, {ExtraStatuses: []int{403}}, {ExtraStatuses: []int{404}}, {ExtraStatuses: []int{50}}, {ExtraStatuses: []int{5000}}},
		"MaxBufferedBody": {{MaxBufferedBody: -1}},
	} {
		t.Run(field, func(t *testing.T) {
			for _, p := range policies {
				wantText(t, p.Validate(), "Policy."+field)

				base, body := play(answer(200)), &counted{Reader: endless}
				wantText(t, fetch(newRig(base, p), request(t.Context(), "PUT", mockURL, body)).err, "Policy."+field)
				equal(t, "attempts", base.sent(), 0)
				equal(t, "closes", body.closes.Load(), 1)

				equal(t, "windows of a policy with a typo", windows(p), windows(rebound.Policy{}))
			}
		})
	}
}

// windows prints a policy's first seven wait ranges.
func windows(p rebound.Policy) string {
	var all []string
	for attempt := 1; attempt <= 7; attempt++ {
		if lo, hi, ok := p.DelayRange(attempt); ok {
			all = append(all, fmt.Sprint(lo, "-", hi))
		}
	}
	return fmt.Sprint(all)
}

func TestDelayRange(t *testing.T) {
	steps := []time.Duration{10 * time.Second, time.Minute}
	for want, p := range map[string]rebound.Policy{
		"[1s-2s 2s-4s 4s-8s 8s-16s]":                 {},
		"[1s-2s 2s-4s 4s-8s 8s-16s 15s-30s 15s-30s]": {MaxAttempts: 7},
		"[]":                            {MaxAttempts: 1},
		"[1m0s-2m0s 1m0s-2m0s]":         {MaxAttempts: 3, BaseDelay: time.Minute},
		"[250ms-500ms]":                 {MaxAttempts: 2, MaxDelay: 500 * time.Millisecond},
		"[0s-1s 0s-3s 0s-5s]":           {MaxAttempts: 4, Multiplier: 3, MaxDelay: 5 * time.Second, Jitter: rebound.Jitter{High: 1}},
		"[8s-12s 48s-1m12s]":            {Schedule: steps, BaseDelay: time.Hour, MaxDelay: time.Second},
		"[10s-10s 1m0s-1m0s 1m0s-1m0s]": {Schedule: steps, MaxAttempts: 4, Jitter: noJitter},
		"[1h0m0s-2h0m0s 2h0m0s-4h0m0s]": {MaxAttempts: 3, BaseDelay: time.Hour, MaxDelay: rebound.NoLimit},
	} {
		equal(t, "Validate", p.Validate(), nil)
		equal(t, "windows", windows(p), want)
	}
	lo, _, ok := rebound.Policy{}.DelayRange(0)
	equal(t, "attempt 0 counts as the first", ok && lo == time.Second, true)
}

func TestWebhookPolicy(t *testing.T) {
	p := rebound.WebhookPolicy()
	var least, most time.Duration
	for attempt := 1; attempt <= 20; attempt++ {
		lo, hi, ok := p.DelayRange(attempt)
		equal(t, "ok", ok, attempt < 9)
		least, most = least+lo, most+hi
	}
	equal(t, "total", fmt.Sprint(least, " ", most), "33h5m12s 49h37m48s")

	synctest.Test(t, func(t *testing.T) {
		base := play(answer(500), answer(408), fail(errReset), answer(502))
		got := fetch(newRig(base, p), request(t.Context(), "POST", mockURL, nil)).want(t, 502)
		equal(t, "attempts within the default budget", base.sent(), 9)
		between(t, "time", got.took, least, most)
	})
}

func TestEveryDelayLiesInItsRangeAndUnderTheCap(t *testing.T) {
	duration := rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n) })
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Float64Range(0, 1e6).Draw(t, "low")
		p := rebound.Policy{
			MaxAttempts: rebound.UnlimitedAttempts,
			BaseDelay:   duration.Draw(t, "base"),
			MaxDelay:    duration.Draw(t, "cap"),
			Multiplier:  rapid.Float64Range(1, math.MaxFloat64).Draw(t, "multiplier"),
			Schedule:    rapid.SliceOfN(duration, 0, 2).Draw(t, "schedule"),
			Jitter:      rebound.Jitter{Low: low, High: rapid.Float64Range(low, 1e7).Draw(t, "high")},
		}
		attempt := rapid.IntMin(1).Draw(t, "attempt")
		lo, hi, _ := p.DelayRange(attempt)
		d, ok := p.Delay(attempt)
		capped := len(p.Schedule) == 0 && p.MaxDelay > 0
		if err := p.Validate(); err != nil || !ok || lo < 0 || d < lo || d > hi || capped && hi > p.MaxDelay {
			t.Fatalf("Delay = %v, %v; range %v to %v; Validate = %v", d, ok, lo, hi, err)
		}
	})
}

func TestHundredAttemptsStayUnderTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(answer(503), rebound.Policy{MaxAttempts: 100})
		fetch(r, get(t, mockURL)).want(t, 503)
		equal(t, "retries", len(r.retries), 99)
		for _, e := range r.retries {
			between(t, "wait", e.Wait, time.Second, 30*time.Second)
		}
	})
}

func TestCallsThatFailTogetherSpreadOut(t *testing.T) {
	for name, c := range map[string]struct {
		policy rebound.Policy
		hint   string
		lo, hi time.Duration
	}{
		"at first":     {rebound.Policy{}, "", time.Second, 2 * time.Second},
		"at the cap":   {rebound.Policy{BaseDelay: time.Hour, MaxDelay: 30 * time.Second}, "", 15 * time.Second, 30 * time.Second},
		"after a hint": {rebound.Policy{}, "45", 45 * time.Second, 46 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			c.policy.MaxAttempts = 2
			r := newRig(answer(503, "Retry-After", c.hint), c.policy)
			var wg sync.WaitGroup
			for range 200 {
				wg.Go(func() { fetch(r, get(t, mockURL)) })
			}
			wg.Wait()
			var quarters [5]int
			for _, e := range r.retries {
				between(t, "wait", e.Wait, c.lo, c.hi)
				quarters[4*(e.Wait-c.lo)/(c.hi-c.lo)]++
			}
			between(t, "waits in the emptiest quarter", slices.Min(quarters[:4]), 10, 50)
		})
	}
}

func TestWithPolicy(t *testing.T) {
	attempts := func(n int) func(*rebound.Policy) { return func(p *rebound.Policy) { p.MaxAttempts += n } }
	count := func(ctx context.Context, p rebound.Policy) int {
		base := play(answer(503))
		fetch(newRig(base, p), request(ctx, "GET", mockURL, nil))
		return base.sent()
	}
	bubble(t, "nests, before defaults, and leaves its parent alone", func(t *testing.T) {
		parent := rebound.WithPolicy(rebound.WithPolicy(rebound.WithPolicy(t.Context(), attempts(1)), attempts(1)), attempts(1))
		left, right := rebound.WithPolicy(parent, attempts(1)), rebound.WithPolicy(parent, attempts(3))
		equal(t, "attempts", fmt.Sprint(count(parent, quick()), count(left, quick()), count(right, quick())), "3 4 6")
		equal(t, "attempts with a nil edit", count(rebound.WithPolicy(t.Context(), nil), quick()), 5)
	})
	bubble(t, "gets its own slices", func(t *testing.T) {
		p := rebound.WebhookPolicy()
		count(rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.Schedule[0], p.ExtraStatuses[0] = 1, 418 }), p)
		equal(t, "the Transport's", fmt.Sprint(p.Schedule[0], p.ExtraStatuses), "30s [408 500]")
	})
	bubble(t, "is validated", func(t *testing.T) {
		equal(t, "attempts", count(rebound.WithPolicy(t.Context(), attempts(-1)), quick()), 0)
	})
	bubble(t, "does not reach a request that Base makes", func(t *testing.T) {
		var forToken int
		fetch(newRig(step(func(req *http.Request) (*http.Response, error) {
			forToken = count(req.Context(), quick())
			return answer(200)(req)
		}), quick()), request(rebound.WithPolicy(t.Context(), attempts(1)), "GET", mockURL, nil)).want(t, 200)
		equal(t, "attempts for the token", forToken, 5)
	})
	bubble(t, "passes through Do", func(t *testing.T) {
		ctx := rebound.WithPolicy(t.Context(), attempts(2))
		n, err := rebound.Do(ctx, quick(), func(ctx context.Context) (int, error) { return count(ctx, quick()), errReset })
		wantError(t, err, rebound.ReasonAttempts, 5)
		equal(t, "the request's attempts", n, 2)
	})
}
