package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

// drawPolicy draws every feature that works on a first attempt or a retry.
func drawPolicy(t *rapid.T, unit time.Duration, endpoints []string) rebound.Policy {
	pick := func(name string, units ...int) time.Duration {
		return unit * time.Duration(rapid.SampledFrom(units).Draw(t, name))
	}
	p := rebound.Policy{
		MaxAttempts: rapid.IntRange(1, 6).Draw(t, "attempts"), BaseDelay: pick("delay", 1, 5),
		AttemptTimeout: pick("timeout", 30, 100), Budget: pick("budget", 0, 50, 300),
		HedgeAfter: pick("hedge after", 0, 0, 2, 20), Hedge: rapid.Bool().Draw(t, "hedge"), FailFast: rapid.Bool().Draw(t, "fail fast"),
		Endpoints: endpoints[:rapid.IntRange(0, len(endpoints)).Draw(t, "endpoints")],
	}
	if rapid.Bool().Draw(t, "limiter") {
		p.Limiter = &rebound.Limiter{MaxInFlight: rapid.IntRange(0, 3).Draw(t, "in flight"), Rate: rapid.SampledFrom([]float64{0, 0.5}).Draw(t, "rate") / unit.Seconds()}
	}
	return p
}

// An account is what the hooks of one call were told.
type account struct {
	inHook   atomic.Bool
	sent     atomic.Int32 // as Base counts
	attempts []rebound.Event
	giveUps  []rebound.Event
	dones    []rebound.Event
}

type accountKey struct{}

func accountOf(req *http.Request) *account { return req.Context().Value(accountKey{}).(*account) }

func TestStateStaysConsistent(t *testing.T) {
	cut := func(*http.Request) (*http.Response, error) {
		return response(200, io.MultiReader(strings.NewReader("O"), iotest.ErrReader(errReset))), nil
	}
	steps := []step{
		answer(200), answer(200), answer(200), cut, answer(302), answer(403), answer(404), answer(500), answer(502), answer(503),
		answer(429), answer(429, "Retry-After", "1"), fail(errReset), traced(false, fail(errRefused)), fail(errFlaky), hang,
	}
	rapid.Check(t, func(rt *rapid.T) {
		p, seed := drawPolicy(rt, 10*ms, regions), rapid.Uint64().Draw(rt, "seed")
		calls := rapid.IntRange(1, 30).Draw(rt, "calls")
		rapid.SyncTest(rt, func(t *rapid.T) {
			hook := func(into func(*account) *[]rebound.Event) func(rebound.Event) {
				return func(e rebound.Event) {
					a := accountOf(e.Request)
					if a.inHook.Swap(true) {
						t.Errorf("two hooks of one call ran at once")
					}
					defer a.inHook.Store(false)
					if runtime.Gosched(); into != nil {
						*into(a) = append(*into(a), e)
					}
				}
			}
			p.OnAttempt = hook(func(a *account) *[]rebound.Event { return &a.attempts })
			p.OnGiveUp = hook(func(a *account) *[]rebound.Event { return &a.giveUps })
			p.OnDone = hook(func(a *account) *[]rebound.Event { return &a.dones })
			p.OnRetry, p.Classify = hook(nil), func(e rebound.Event, _ *rebound.Verdict) { hook(nil)(e) }
			var requests atomic.Uint64
			tr := &rebound.Transport{Policy: p, Base: step(func(req *http.Request) (*http.Response, error) {
				accountOf(req).sent.Add(1)
				rng := rand.New(rand.NewPCG(seed, requests.Add(1)))
				return slowly(time.Duration(rng.Int64N(int64(100*ms))), steps[rng.IntN(len(steps))])(req)
			})}
			var wg sync.WaitGroup
			for i := range calls {
				wg.Go(func() {
					if problem := audit(tr, rand.New(rand.NewPCG(uint64(i), seed))); problem != "" {
						t.Errorf("call %d: %s", i, problem)
					}
				})
			}
			wg.Wait()
		})
	})
}

// audit makes one call, and returns what is wrong with its account.
func audit(tr http.RoundTripper, rng *rand.Rand) string {
	time.Sleep(time.Duration(rng.Int64N(int64(sec))))
	a := new(account)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), accountKey{}, a))
	defer cancel()
	switch after := time.Duration(rng.Int64N(int64(sec))); rng.IntN(4) {
	case 0:
		defer time.AfterFunc(after, cancel).Stop()
	case 1:
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, after)
		defer stop()
	}
	method, began := []string{"GET", "GET", "PUT", "POST"}[rng.IntN(4)], time.Now()
	resp, err := tr.RoundTrip(request(ctx, method, regions[0]+"/x", nil))
	took, gaveUp := time.Since(began), slices.Clone(a.giveUps)
	if err == nil {
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
	if len(a.dones) != 1 || len(a.attempts) != int(a.sent.Load()) || len(gaveUp) > 1 {
		return fmt.Sprintf("%d OnDone, %d OnGiveUp, and %d OnAttempt for %d requests", len(a.dones), len(gaveUp), len(a.attempts), a.sent.Load())
	}

	done := a.dones[0]
	sum, attempts, hedges := done.Waited+done.Held, 0, 0
	for _, e := range a.attempts {
		switch {
		case e.Resuming:
		case e.Hedged:
			hedges++
		default:
			sum, attempts = sum+e.Took, attempts+1
		}
	}
	var want rebound.Reason
	var e *rebound.Error
	switch {
	case errors.As(err, &e):
		want = e.Reason
	case errors.Is(err, context.Canceled):
		want = rebound.ReasonCanceled
	case len(gaveUp) == 1:
		want = gaveUp[0].Reason
	case err != nil || resp.StatusCode >= http.StatusBadRequest:
		want = rebound.ReasonPermanent
	}
	switch {
	case sum != took || done.Elapsed != took:
		return fmt.Sprintf("it took %v, but its parts add up to %v: %+v", took, sum, done)
	case done.Attempt != attempts || done.Hedges != hedges:
		return fmt.Sprintf("%d attempts and %d hedges, but OnDone got %+v", attempts, hedges, done)
	case done.Reason != want || e != nil && (len(gaveUp) != 1 || e.MaybeApplied != done.MaybeApplied):
		return fmt.Sprintf("it returned error %v, but OnDone got %+v", err, done)
	}
	return ""
}

func TestOnDoneHearsOfEveryWayOut(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	stream := func() io.Reader { return &counted{Reader: strings.NewReader("data")} }
	for name, c := range map[string]struct {
		base    step
		policy  rebound.Policy
		ctx     context.Context
		method  string
		body    io.Reader
		reason  rebound.Reason
		applied bool
	}{
		"a success":               {base: answer(304)},
		"a 404":                   {base: answer(404), reason: rebound.ReasonPermanent},
		"an unknown error":        {base: fail(errFlaky), reason: rebound.ReasonPermanent},
		"an invalid policy":       {policy: rebound.Policy{MaxAttempts: -1}, reason: rebound.ReasonPermanent},
		"cancelled before":        {ctx: ended, reason: rebound.ReasonCanceled},
		"too late":                {ctx: late, reason: rebound.ReasonDeadline},
		"a PUT that was refused":  {base: traced(false, fail(errRefused)), method: "PUT", reason: rebound.ReasonAttempts},
		"a PUT that was cut":      {base: traced(true, fail(errReset)), method: "PUT", reason: rebound.ReasonAttempts, applied: true},
		"a DELETE's second try":   {base: play(answer(504), answer(404)).RoundTrip, method: "DELETE", reason: rebound.ReasonPermanent, applied: true},
		"a POST that got 502":     {base: answer(502), method: "POST", reason: rebound.ReasonUnsafe, applied: true},
		"a POST that got 503":     {base: answer(503), method: "POST", reason: rebound.ReasonAttempts},
		"a POST past its Budget":  {base: traced(true, hang), policy: rebound.Policy{Budget: sec}, method: "POST", reason: rebound.ReasonBudget, applied: true},
		"a GET past its Budget":   {base: traced(true, hang), policy: rebound.Policy{Budget: sec}, reason: rebound.ReasonBudget},
		"a body that is too long": {base: answer(503), policy: rebound.Policy{MaxBufferedBody: 1}, method: "PUT", body: stream(), reason: rebound.ReasonBody},
		"a pause past the Budget": {base: answer(429, "Retry-After", "9"), policy: rebound.Policy{Budget: 5 * sec, Limiter: new(rebound.Limiter)}, reason: rebound.ReasonLimited},
	} {
		bubble(t, name, func(t *testing.T) {
			var got []string
			c.policy.OnDone = func(e rebound.Event) { got = append(got, fmt.Sprint(e.Reason, " ", e.MaybeApplied)) }
			fetch(newRig(c.base, c.policy), request(cmp.Or(c.ctx, t.Context()), c.method, mockURL, c.body))
			equal(t, "OnDone", strings.Join(got, ", "), fmt.Sprint(c.reason, " ", c.applied))
		})
	}
	bubble(t, "in Do", func(t *testing.T) {
		var got []string
		p := rebound.Policy{MaxAttempts: 2, Jitter: noJitter, OnAttempt: func(e rebound.Event) { got = append(got, strconv.Itoa(e.Attempt)) }}
		p.OnDone = func(e rebound.Event) { got = append(got, fmt.Sprint(e.Reason, "/", e.Waited)) }
		for _, err := range []error{nil, errFlaky, rebound.Permanent(errFlaky)} {
			_, _ = rebound.Do(t.Context(), p, failing(err))
		}
		_, _ = rebound.Do(ended, p, failing(nil))
		equal(t, "hooks", fmt.Sprint(got), "[1 /0s 1 2 attempts/1s 1 permanent/0s canceled/0s]")
	})
}
