package test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

var hintNow = time.Unix(1_700_000_000, 0) // Tue, 14 Nov 2023 22:13:20 GMT

const noHint = time.Duration(-1)

var hintCases = []struct {
	want    time.Duration
	headers []string
}{
	{noHint, nil},
	{2 * time.Minute, []string{"Retry-After", " 120 "}},
	{0, []string{"Retry-After", "0"}},
	{503 * time.Millisecond, []string{"Retry-After", "0.503"}},
	{rebound.NoLimit, []string{"Retry-After", "9999999999"}},
	{rebound.NoLimit, []string{"Retry-After", strings.Repeat("9", 400)}},
	{noHint, []string{"Retry-After", "NaN, Inf, -5, 1e3, 0x10, 1.2.3, ., soon,"}},
	{3 * time.Second, []string{"Retry-After", "3, 9"}},
	{9 * time.Second, []string{"Retry-After", "soon", "Retry-After", "9"}},
	{40 * time.Second, []string{"Retry-After", "Tue, 14 Nov 2023 22:14:00 GMT"}},
	{40 * time.Second, []string{"Retry-After", "Tuesday, 14-Nov-23 22:14:00 GMT"}},
	{40 * time.Second, []string{"Retry-After", "Tue Nov 14 22:14:00 2023"}},
	{40 * time.Second, []string{"Retry-After", "Tue, 14 Nov 2023 22:14:00 GMT,Tue, 14 Nov 2023 22:15:00 GMT"}},
	{0, []string{"Retry-After", "Tue, 14 Nov 2023 22:00:00 GMT"}},
	{rebound.NoLimit, []string{"Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT"}},
	{5 * time.Second, []string{"Retry-After", "Mon, 01 Jan 2001 00:00:05 GMT", "Date", "Mon, 01 Jan 2001 00:00:00 GMT"}},
	{250 * time.Millisecond, []string{"retry-after-ms", "250", "x-ms-retry-after-ms", "1", "Retry-After", "9"}},
	{1500 * time.Microsecond, []string{"retry-after-ms", "x", "x-ms-retry-after-ms", "1.5", "x-amz-retry-after", "7"}},
	{7 * time.Millisecond, []string{"x-amz-retry-after", "7", "Retry-After", "9"}},
	{9 * time.Second, []string{"Retry-After", "9", "RateLimit", `"a";r=0;t=30`}},
	{30 * time.Second, []string{"RateLimit", `"a";r=0;t=3, "b;r=0;t=99,";r=5;t=600, "c"; t=30; r=0`}},
	{noHint, []string{"RateLimit", `"a";r=1;t=30`}},
	{2 * time.Minute, []string{"RateLimit", "default;a=0;w=120"}},
	{30 * time.Second, []string{"RateLimit", `a;a=0;w=30, "day";a=9;w=600`}},
	{noHint, []string{"RateLimit", "default;a=1;w=120"}},
	{time.Hour, []string{"x-user-limit-24hour-remaining", "0", "x-user-limit-24hour-reset", "1700003600", "x-rate-limit-remaining", "9", "x-rate-limit-reset", "1700000060"}},
	{time.Hour, []string{"x-app-limit-24hour-remaining", "0", "x-app-limit-24hour-reset", "1700003600"}},
	{noHint, []string{"x-user-limit-24hour-remaining", "1", "x-user-limit-24hour-reset", "1700003600"}},
	{2 * time.Minute, []string{"x-ms-user-quota-remaining", "0", "x-ms-user-quota-resets-after", "00:02:00"}},
	{time.Hour + 1500*time.Millisecond, []string{"x-ms-user-quota-remaining", "0", "x-ms-user-quota-resets-after", "01:00:01.5000000"}},
	{noHint, []string{"x-ms-user-quota-remaining", "0", "x-ms-user-quota-resets-after", "02:00"}},
	{noHint, []string{"X-Trial-Remaining", "0", "X-Trial-Reset", "60"}},
	{30 * time.Second, []string{"RateLimit", "limit=10, remaining=0, reset=30"}},
	{30 * time.Second, []string{"RateLimit-Remaining", "0", "RateLimit-Reset", "30"}},
	{time.Minute, []string{"X-RateLimit-Remaining", "0.0", "X-RateLimit-Reset", "1700000060"}},
	{1500 * time.Millisecond, []string{"X-Rate-Limit-Remaining", "0", "X-Rate-Limit-Reset", "1700000001500"}},
	{time.Second, []string{"X-RateLimit-Remaining", "0, 900", "X-RateLimit-Reset", "1, 86400"}},
	{10 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1700000050", "Date", "Tue, 14 Nov 2023 22:14:00 GMT"}},
	{0, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1600000000"}},
	{rebound.NoLimit, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strings.Repeat("9", 30)}},
	{noHint, []string{"X-RateLimit-Remaining", "4999", "X-RateLimit-Reset", "3600"}},
	{noHint, []string{"X-RateLimit-Reset", "3600"}},
	{40 * time.Second, []string{"Retry-After", "Tue, 14 Nov 2023 22:14:00 UTC"}},
	{40 * time.Second, []string{"Retry-After", "tue, 14 nov 2023 23:14:00 +0100"}},
	{40 * time.Second, []string{"Retry-After", "Tue, 14 Nov 2023 14:14:00 PST"}},
	{40 * time.Second, []string{"Retry-After", "14 Nov 2023 22:14:00 GMT+00:00"}},
	{40 * time.Second, []string{"Retry-After", "Tue Nov 14 22:14:00 UTC 2023"}},
	{40 * time.Second, []string{"Retry-After", "2023-11-14T22:14:00.000Z"}},
	{40 * time.Second, []string{"Retry-After", "2023-11-14 22:14:00 +0000 UTC"}},
	{5 * time.Second, []string{"Retry-After", "Mon, 1 Jan 2001 00:00:05 GMT", "Date", "Mon, 1 Jan 2001 00:00:00 UTC"}},
	{noHint, []string{"Retry-After", "Tue, 14 Nov 2023 23:14:00 CET"}},
	{5 * time.Second, []string{"Retry-After", "1700000005"}},
	{5 * time.Second, []string{"Retry-After", "1700000005000"}},
	{0, []string{"Retry-After", "1699999990"}},
	{999999999 * time.Second, []string{"Retry-After", "999999999"}},
	{2 * time.Minute, []string{"Retry-After", "120", "Date", "Thu, 01 Jan 1970 00:01:00 GMT"}},
	{6 * time.Minute, []string{"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "6m0s", "x-ratelimit-remaining-requests", "9", "x-ratelimit-reset-requests", "1h"}},
	{20 * time.Millisecond, []string{"x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "20ms"}},
	{40 * time.Second, []string{"anthropic-ratelimit-input-tokens-remaining", "0", "anthropic-ratelimit-input-tokens-reset", "2023-11-14T22:14:00Z"}},
	{40 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "2023-11-14T23:14:00+01:00"}},
	{40 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "Tue, 14 Nov 2023 22:14:00 GMT"}},
	{2 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1700000060", "X-RateLimit-Reset-After", "2"}},
	{time.Minute, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "946684860", "Date", "Sat, 01 Jan 2000 00:00:00 GMT"}},
	{999999999 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "999999999", "Date", "Sat, 01 Jan 2000 00:00:00 GMT"}},
}

func TestRetryAfter(t *testing.T) {
	for _, c := range hintCases {
		if got, ok := rebound.RetryAfter(header(c.headers...), hintNow); got != max(c.want, 0) || ok != (c.want != noHint) {
			t.Errorf("RetryAfter(%.80q) = %v, %v; want %v", c.headers, got, ok, c.want)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, c := range hintCases {
		f.Add(strings.Join(c.headers, "\n"))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		pairs := strings.Split(lines, "\n")
		h := header(pairs[:len(pairs)&^1]...)
		d, ok := rebound.RetryAfter(h, hintNow)
		if d < 0 || !ok && d != 0 {
			t.Fatalf("got %v, %v", d, ok)
		}
		// A Unix time of just under a year ago turns into a count of seconds.
		const decades = 20 * 365 * 24 * time.Hour
		if later, laterOK := rebound.RetryAfter(h, hintNow.Add(time.Hour)); later > d && later < decades || laterOK != ok {
			t.Fatalf("got %v, %v, but an hour later %v, %v", d, ok, later, laterOK)
		}
	})
}

func TestHintsMoveTheWindow(t *testing.T) {
	for name, c := range map[string]struct {
		headers []string
		lo      time.Duration
	}{
		"a decimal":          {[]string{"Retry-After", "0.503"}, 503 * time.Millisecond},
		"above MaxDelay":     {[]string{"Retry-After", "90"}, 90 * time.Second},
		"zero":               {[]string{"Retry-After", "0"}, 100 * time.Millisecond},
		"NaN":                {[]string{"Retry-After", "NaN"}, 100 * time.Millisecond},
		"negative":           {[]string{"Retry-After", "-5"}, 100 * time.Millisecond},
		"empty":              {[]string{"Retry-After", ""}, 100 * time.Millisecond},
		"a past date":        {[]string{"Retry-After", "Mon, 01 Jan 1990 00:00:00 GMT"}, 100 * time.Millisecond},
		"a quota with spare": {[]string{"X-RateLimit-Remaining", "4999", "X-RateLimit-Reset", "3600"}, 100 * time.Millisecond},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(play(answer(503, c.headers...), answer(200)), rebound.Policy{BaseDelay: 100 * time.Millisecond})
			between(t, "wait", fetch(r, get(t, mockURL)).want(t, 200).took, c.lo, c.lo+100*time.Millisecond)
		})
	}
}

func TestHintPastTheBudgetGivesUpAtOnce(t *testing.T) {
	for hint, budget := range map[string]time.Duration{"86400": 5 * time.Second, "9999999999": rebound.NoLimit, "121": 0} {
		bubble(t, hint, func(t *testing.T) {
			r := newRig(answer(http.StatusServiceUnavailable, "Retry-After", hint), rebound.Policy{Budget: budget})
			equal(t, "time", fetch(r, get(t, mockURL)).want(t, 503).took, 0)
			r.wantGiveUp(t, rebound.ReasonBudget)
		})
	}
}

func TestOnlyTheStartOfAHeaderIsRead(t *testing.T) {
	for _, name := range []string{"Retry-After", "Retry-After-Ms", "RateLimit", "RateLimit-Policy", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Date"} {
		for _, lines := range [][]string{{strings.Repeat("x,", 9<<19)}, slices.Repeat([]string{""}, 1<<20)} {
			h := header("RateLimit", `"a";r=1;t=1`, "X-RateLimit-Remaining", "1", "X-RateLimit-Reset", "1")
			h[http.CanonicalHeaderKey(name)] = lines
			between(t, "allocations for "+name, testing.AllocsPerRun(1, func() { rebound.RetryAfter(h, hintNow) }), 0, 10_000)
		}
	}
}

func TestVeryLongHintNeedsAPolicyThatAllowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := func(p rebound.Policy, hint string) bool {
			return retried(p, get(t, mockURL), answer(503, "Retry-After", hint))
		}
		untimed := rebound.Policy{AttemptTimeout: rebound.NoLimit}
		equal(t, "an hour", waits(untimed, "3600"), true)
		equal(t, "a year", waits(untimed, "31536000"), false)
		untimed.MaxAttempts = rebound.UnlimitedAttempts
		equal(t, "a year, with unlimited attempts", waits(untimed, "31536000"), false)
		equal(t, "a year, with a Budget", waits(rebound.Policy{Budget: rebound.NoLimit}, "31536000"), true)
		equal(t, "a day, with a schedule", waits(rebound.WebhookPolicy(), "86400"), true)

		n, _ := rebound.Do(t.Context(), rebound.Policy{Classify: func(_ rebound.Event, v *rebound.Verdict) { v.After = 24 * time.Hour }}, failing(errFlaky))
		equal(t, "Do's attempts", n, 5)
	})
}
