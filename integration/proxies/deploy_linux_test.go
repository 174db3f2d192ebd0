package proxies

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestPostGetsPastADrainingBackend(t *testing.T) {
	through(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{}, nil)
		r.backend.start(t)
		r.eachStack(func(r *rig) {
			r.backend.draining.Store(true)
			r.batch(callers, post, emptyPost, streamedPost)
			r.awaitTroubled(callers)
			r.backend.draining.Store(false)

			_, posts := r.audit()
			for _, c := range posts {
				if !c.metLate503() {
					r.expect(c, c.succeeded() && c.attempts() > 1 && retriedOnly(c, http.StatusServiceUnavailable), "success after 503")
				}
			}
		})
	}, nginx, haproxy, varnish)
}

// This 503 is too late to pass as a prompt one: only its page says that it is harmless.
func TestPostGetsPastHaproxysLate503(t *testing.T) {
	t.Parallel()
	r := newRig(t, haproxyH2, settings{Redial: true}, nil)
	began := time.Now()
	r.batch(callers, post, emptyPost, streamedPost)
	r.awaitTroubled(callers)
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("the 503s came after %v; want haproxy to have tried for longer", took)
	}
	r.backend.start(t)

	_, posts := r.audit()
	for _, c := range posts {
		r.expect(c, c.succeeded() && c.attempts() > 1 && retriedOnly(c, http.StatusServiceUnavailable), "success after 503")
	}
}

func TestPostLeftOutOfAGoawayCostsNoAttempt(t *testing.T) {
	t.Parallel()
	const perConnection = 40
	r := newRig(t, route{nginx, 2}, settings{MaxRequests: perConnection}, nil)
	r.backend.start(t)
	r.eachStack(func(r *rig) {
		starved := map[*call]bool{}
		// Whether a GOAWAY leaves a request out is up to timing, so go on until enough have.
		await(r.t, "GOAWAYs to leave POSTs out", func() bool {
			// One GOAWAY to a pool, since a call that meets three in a row ends its attempt.
			r.newClient()
			const calls = 2*perConnection - 1
			r.batch(calls, post, emptyPost)
			r.running.Wait()
			// A starved machine can delay a GOAWAY until it looks like a reset, if a wrapper
			// hides which it was. That client then trusts none for a while.
			latest := r.calls[len(r.calls)-calls:]
			late := slices.ContainsFunc(latest, func(c *call) bool { return !c.succeeded() && c.done.Took > 100*time.Millisecond })
			for _, c := range latest {
				starved[c] = late && r.stack == wrappedBase
			}
			moved := map[kind]int{}
			for _, c := range r.calls {
				if c.sends.Load() > 1 {
					moved[c.kind]++
				}
			}
			return min(moved[post], moved[emptyPost]) >= 10
		})

		_, posts := r.audit()
		for _, c := range posts {
			r.expect(c, (c.succeeded() || starved[c]) && c.attempts() == 1, "success at the first attempt")
		}
	})
}
