package test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// pausedFor returns a rig whose Limiter has just been told to wait.
func pausedFor(t *testing.T, seconds string, then step) (*rig, *script) {
	base := play(answer(403, "Retry-After", seconds), then)
	r := limited(base, new(rebound.Limiter))
	once(t, r, mockURL).want(t, 403)
	return r, base
}

func TestTimeHeldIsFreeOfTheDefaultTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := pausedFor(t, "3600", slowly(time.Second, answer(200)))
		var done rebound.Event
		r.Policy.AttemptTimeout, r.Policy.OnDone = 2*time.Second, func(e rebound.Event) { done = e }
		fetch(r, get(t, mockURL)).want(t, 200)
		equal(t, "Held", done.Held, time.Hour)
	})
}

func TestHintsAreFreeOfTheDefaultBudgetUnlessAttemptsAreUnlimited(t *testing.T) {
	bubble(t, "five attempts", func(t *testing.T) {
		wait := answer(429, "Retry-After", "3600")
		r := limited(play(wait, wait, wait, wait, answer(200)), new(rebound.Limiter))
		equal(t, "time", fetch(r, get(t, mockURL)).want(t, 200).took, 4*time.Hour)
	})
	bubble(t, "unlimited", func(t *testing.T) {
		r := limited(answer(429, "Retry-After", "60"), new(rebound.Limiter))
		r.Policy.MaxAttempts = rebound.UnlimitedAttempts
		between(t, "time", fetch(r, within(t, 24*time.Hour)).want(t, 429).took, time.Minute, 2*time.Hour)
	})
}

func TestCallThatAPauseRulesOutEndsAtOnce(t *testing.T) {
	for _, limit := range []string{"Budget", "deadline"} {
		bubble(t, limit, func(t *testing.T) {
			r, base := pausedFor(t, "60", answer(200))
			ctx := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.Budget = 59 * time.Second })
			if limit == "deadline" {
				ctx = within(t, 59*time.Second).Context()
			}
			body := &counted{Reader: strings.NewReader("item")}
			got := fetch(r, request(ctx, http.MethodPost, mockURL, body))
			equal(t, "After", asError(t, got.err, rebound.ReasonLimited, 0).After, time.Minute)
			equal(t, "time", got.took, 0)
			equal(t, "sent", base.sent(), 1)
			equal(t, "closes of the body", body.closes.Load(), 1)
			r.wantGiveUp(t, rebound.ReasonLimited)
		})
	}
}

func TestNewPauseEndsTheWaitersThatItRulesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(play(slowly(time.Second, answer(403, "Retry-After", "60")), answer(200)), &rebound.Limiter{MaxInFlight: 1})
		wait := together(t, r, 3)
		got := fetch(r, within(t, 30*time.Second))
		wantError(t, got.err, rebound.ReasonLimited, 0)
		equal(t, "time", got.took, time.Second)
		wait()[2].want(t, 200)
	})
}

func TestCallThatIsNotAdmittedInTimeEndsAsLimited(t *testing.T) {
	bubble(t, "before its first attempt", func(t *testing.T) {
		r := limited(slowly(5*time.Second, answer(200)), &rebound.Limiter{MaxInFlight: 1})
		defer together(t, r, 1)()
		got := fetch(r, within(t, time.Second))
		wantError(t, got.err, rebound.ReasonLimited, 0)
		equal(t, "time", got.took, time.Second)
	})
	bubble(t, "before a retry", func(t *testing.T) {
		r := limited(answer(502), &rebound.Limiter{Rate: 0.01})
		fetch(r, within(t, time.Minute)).want(t, 502).wantBody(t, "Bad Gateway")
		r.wantGiveUp(t, rebound.ReasonLimited)
	})
}

func TestCancelledWaiterLeavesItsPermitToTheNext(t *testing.T) {
	for _, how := range []string{"context", "Request.Cancel"} {
		bubble(t, how, func(t *testing.T) {
			r := limited(answer(200), &rebound.Limiter{Rate: 0.1})
			once(t, r, mockURL)
			ctx, cancel := context.WithCancel(t.Context())
			req := request(ctx, http.MethodGet, mockURL, nil)
			if how == "Request.Cancel" {
				req = get(t, mockURL)
				req.Cancel = ctx.Done() //nolint:staticcheck // deprecated, but http.Client still sets it
			}
			time.AfterFunc(time.Second, cancel)
			head := make(chan result, 1)
			go func() { head <- fetch(r, req) }()
			synctest.Wait()

			equal(t, "the next call's wait", once(t, r, mockURL).want(t, 200).took, 10*time.Second)
			got := <-head
			wantIs(t, got.err, context.Canceled)
			equal(t, "the cancelled call's time", got.took, time.Second)
		})
	}
}

func TestHintBeyond65MinutesIsCheckedAfterAMinute(t *testing.T) {
	day := answer(429, "Retry-After", "86400")
	bubble(t, "default Budget", func(t *testing.T) {
		r := limited(play(day, answer(200)), new(rebound.Limiter))
		equal(t, "the first call's time", fetch(r, get(t, mockURL)).want(t, 429).took, 0)
		equal(t, "the next call's wait", fetch(r, get(t, mockURL)).want(t, 200).took, time.Minute)
	})
	bubble(t, "a Budget that allows the wait", func(t *testing.T) {
		r := limited(play(day, answer(200)), new(rebound.Limiter))
		r.Policy.Budget = 48 * time.Hour
		equal(t, "time", fetch(r, get(t, mockURL)).want(t, 200).took, 24*time.Hour)
	})
}
