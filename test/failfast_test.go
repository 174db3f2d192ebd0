package test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// failOn makes n calls in a row, to the given paths in turn.
func failOn(t *testing.T, rt http.RoundTripper, n int, paths ...string) {
	for i := range n {
		fetch(rt, get(t, mockURL+paths[i%len(paths)]))
	}
}

func refusedAsDown(got result) bool {
	var e *rebound.Error
	return errors.As(got.err, &e) && e.Reason == rebound.ReasonDown && e.Attempts == 0
}

func TestCallToAHostThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := 503
		r := newRig(step(func(req *http.Request) (*http.Response, error) { return answer(status)(req) }), rebound.Policy{FailFast: true, MaxAttempts: 1})
		failOn(t, r, 7, "a", "b")
		fetch(r, get(t, mockURL)).want(t, 503)

		r.giveUps = nil
		body := &counted{Reader: endless}
		e := asError(t, fetch(r, request(t.Context(), "POST", mockURL+"c", body)).err, rebound.ReasonDown, 0)
		equal(t, "text", e.Error(), "rebound: nothing was sent: the host is down (FailFast refuses calls to this host until it answers again)")
		equal(t, "After", e.After, 100*ms)
		equal(t, "MaybeApplied", e.MaybeApplied, false)
		equal(t, "closes", body.closes.Load(), 1)
		r.wantGiveUp(t, rebound.ReasonDown)
		fetch(r, get(t, "http://other.test/")).want(t, 503)

		time.Sleep(e.After)
		status = 404
		failOn(t, r, 1, "probe")
		for _, got := range crowd(t.Context(), r, 5, mockURL) {
			got.want(t, 404)
		}
	})
}

func TestWhatTakesAHostDown(t *testing.T) {
	cancelled := func(*http.Request) (*http.Response, error) { return nil, context.Canceled }
	for name, c := range map[string]struct {
		base  step
		paths []string
		down  string // of the paths a and z
	}{
		"502":                  {answer(502), []string{"a", "b"}, "az"},
		"refusals":             {fail(errRefused), []string{"a", "b"}, "az"},
		"the Budget":           {hang, []string{"a", "b"}, "az"},
		"one path":             {answer(503), []string{"a"}, "a"},
		"one path and a stray": {answer(503), strings.Split("baaaaaaa", ""), "a"},
		"429":                  {answer(429), []string{"a", "b"}, ""},
		"500":                  {answer(500), []string{"a", "b"}, ""},
		"cancellations":        {cancelled, []string{"a", "b"}, ""},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(c.base, rebound.Policy{FailFast: true, MaxAttempts: 1, Budget: 10 * ms})
			failOn(t, r, 8, c.paths...)
			for _, path := range []string{"a", "z"} {
				equal(t, "down for "+path, refusedAsDown(fetch(r, get(t, mockURL+path))), strings.Contains(c.down, path))
			}
		})
	}
	bubble(t, "not one call's many attempts", func(t *testing.T) {
		r := newRig(fail(errRefused), rebound.Policy{FailFast: true, MaxAttempts: 20, BaseDelay: ms})
		wantError(t, fetch(r, get(t, mockURL)).err, rebound.ReasonAttempts, 20)
	})
	bubble(t, "a burst, whose calls then stop retrying", func(t *testing.T) {
		base := play(slowly(ms, answer(503)))
		for _, got := range crowd(t.Context(), newRig(base, rebound.Policy{FailFast: true}), 50, mockURL) {
			between(t, "time", got.want(t, 503).took, 0, 10*sec)
		}
		between(t, "requests", base.sent(), 50, 60)
	})
	bubble(t, "callers in a hurry, but only for their like", func(t *testing.T) {
		r := newRig(slowly(sec, answer(200)), rebound.Policy{FailFast: true})
		within := func(d time.Duration) result {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			return fetch(r, request(ctx, "GET", mockURL, nil))
		}
		for range 8 {
			within(50 * ms)
		}
		equal(t, "down for the hurried", refusedAsDown(within(90*ms)), true)
		for range 20 {
			within(2*sec).want(t, 200)
		}
		for range 20 { // now it is known that they ask too much
			equal(t, "down", refusedAsDown(within(50*ms)), false)
		}
	})
}

func TestProbeThatHangsDoesNotPutOffTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps := append(slices.Repeat([]step{fail(errRefused)}, 8), hang, answer(200))
		r := newRig(play(steps...), rebound.Policy{FailFast: true, MaxAttempts: 1})
		failOn(t, r, 8, "")
		time.Sleep(100 * ms)
		go failOn(t, r, 1, "")
		time.Sleep(sec)
		equal(t, "refused beside the probe", refusedAsDown(fetch(r, get(t, mockURL))), true)
		time.Sleep(sec)
		fetch(r, get(t, mockURL)).want(t, 200)
	})
}

func TestWritesRarelyProbeABlackHole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, f := overRegions(rebound.Policy{AttemptTimeout: 10 * sec}, map[string]step{"eu": traced(true, hang)})
		crowd(t.Context(), r, 8, "https://eu.test/v1")
		f.called()
		var wg sync.WaitGroup
		for range 60 {
			wg.Go(func() { fetch(r, request(t.Context(), "POST", "https://eu.test/v1", nil)) })
			time.Sleep(sec)
		}
		wg.Wait()
		between(t, "probes in a minute", strings.Count(f.called(), "eu"), 1, 3)
	})
}

func TestInteractivePolicy(t *testing.T) {
	for _, limit := range []time.Duration{0, -sec, 300} {
		wantText(t, rebound.InteractivePolicy(limit).Validate(), "invalid Policy.AttemptTimeout")
	}
	bubble(t, "fits all its attempts", func(t *testing.T) {
		wantError(t, fetch(newRig(slowly(20*ms, fail(errRefused)), rebound.InteractivePolicy(300*ms)), get(t, mockURL)).err, rebound.ReasonAttempts, 5)
	})
}
