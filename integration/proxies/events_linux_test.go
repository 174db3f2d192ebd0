package proxies

import (
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// retriedOnly reports whether every failure that c retried was this status.
func retriedOnly(c *call, status int) bool {
	return !slices.ContainsFunc(c.failures, func(f string) bool { return f != outcome(status) && f != unsent })
}

func TestDeadBackend(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{}, nil)
		r.volley()
		r.awaitTroubled(callers)
		r.backend.start(t)

		gets, posts := r.audit()
		hidden, status := slices.Concat(gets, posts), http.StatusServiceUnavailable
		if route.program == nginx {
			// Its 502 is the same as after the work, so the POSTs have to fail.
			hidden, status = gets, http.StatusBadGateway
			for _, c := range posts {
				r.expect(c, c.status == status && c.attempts() == 1, "one 502")
				r.expectApplied(c, 0)
			}
		}
		for _, c := range hidden {
			r.expect(c, c.succeeded() && c.attempts() > 1 && retriedOnly(c, status), "success after "+outcome(status))
			r.expectApplied(c, 1)
		}
	})
}

// Varnish has one page for a backend that is dead and for one that died after the work.
func TestDeadBackendBehindVarnish(t *testing.T) {
	t.Parallel()
	r := newRig(t, route{varnish, 1}, settings{}, nil)
	r.batch(callers, post, emptyPost)

	_, posts := r.audit()
	for _, c := range posts {
		r.expect(c, c.status == http.StatusServiceUnavailable && c.attempts() == 1 && c.maybeApplied(), "one 503, and MaybeApplied")
	}
}

func TestSlowBackend(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{Timeout: 2 * time.Second}, hang)
		r.backend.start(t)
		r.volley()
		r.awaitApplied(callers)

		gets, posts := r.audit()
		for _, c := range gets {
			r.expect(c, c.attempts() > 1 && retriedOnly(c, http.StatusGatewayTimeout), "success after 504")
		}
		for _, c := range posts {
			r.expect(c, c.status == http.StatusGatewayTimeout, "504")
			r.expectApplied(c, 1)
		}
	})
}

func TestRateLimit(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{Rate: 20, Burst: 2}, nil)
		r.backend.start(t)
		r.underLoad(func() { r.awaitTroubled(callers) })

		status := map[*program]int{nginx: http.StatusServiceUnavailable, haproxy: http.StatusTooManyRequests}[route.program]
		for _, c := range slices.Concat(r.audit()) {
			if c.metLate503() {
				continue
			}
			r.expect(c, c.succeeded() && retriedOnly(c, status), "success, after nothing but "+outcome(status))
			r.expectApplied(c, 1)
		}
	})
}

func TestReload(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{}, func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) })
		r.backend.start(t)
		live := func() bool { return r.current.Load() >= 5*callers }
		r.underLoad(func() {
			await(t, "the first answers", live)
			for range 3 {
				r.generation.Add(1)
				r.current.Store(0)
				r.proxy.reload(live)
			}
		})

		r.audit()
	})
}

func TestRestart(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		var stopped atomic.Bool
		r := newRig(t, route, settings{}, func(w http.ResponseWriter, req *http.Request) {
			if !stopped.Load() {
				hang(w, req)
			}
		})
		r.backend.start(t)
		r.volley()
		r.awaitApplied(callers)
		r.proxy.stop()
		stopped.Store(true)
		r.awaitTroubled(callers)
		r.newClient() // the old pool can hand out a dead connection, where these have to dial
		r.volley()
		r.awaitTroubled(2 * callers)
		r.proxy.start()

		_, posts := r.audit()
		for _, c := range posts[:callers/2] {
			r.expect(c, c.err != nil && c.attempts() == 1, "the POST in flight to fail")
			r.expectApplied(c, 1)
		}
		for _, c := range posts[callers/2:] {
			r.expect(c, c.succeeded() && c.attempts() > 1, "the POST that was refused a connection to succeed")
			r.expectApplied(c, 1)
		}
	})
}

func TestBackendHangsUpAfterTheWork(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{}, hangUp)
		r.backend.start(t)
		r.volley()
		r.call(emptyPost)

		_, posts := r.audit()
		for _, c := range posts {
			r.expect(c, c.status == http.StatusBadGateway || c.err != nil, "502 or an error")
			r.expectApplied(c, 1)
		}
	})
}

func TestCutAnswer(t *testing.T) {
	eachRoute(t, func(t *testing.T, route route) {
		download := func(t *testing.T, s settings, declared, noticed bool) {
			r := newRig(t, route, s, func(w http.ResponseWriter, req *http.Request) {
				if declared {
					w.Header().Set("Content-Length", strconv.Itoa(len(req.URL.Path)))
				}
				_, _ = io.WriteString(w, req.URL.Path[:1])
				_ = http.NewResponseController(w).Flush()
				hangUp(w, req)
			})
			r.backend.start(t)
			c := r.call(get)
			if noticed {
				r.audit()
				r.expectApplied(c, 2)
			} else {
				r.expect(c, c.err == nil && c.status == http.StatusOK && c.body == c.id[:1], "the proxy to pass the stump off as whole")
			}
		}
		t.Run("with a length", func(t *testing.T) { download(t, settings{OldUpstream: true}, true, true) })
		t.Run("chunked", func(t *testing.T) {
			if route == haproxyH2 {
				skipUnlessDocumented(t, haproxy, "-v", "version 2.6.")
			}
			download(t, settings{}, false, route != haproxyH2)
		})
		if route.program == nginx {
			t.Run("no length, old upstream", func(t *testing.T) { download(t, settings{OldUpstream: true}, false, false) })
		}
	})
}

var haproxyH2 = route{haproxy, 2}

// skipUnlessDocumented guards a check of a quirk that another version may not have.
func skipUnlessDocumented(t *testing.T, p *program, versionFlag, documented string) {
	version, err := exec.CommandContext(t.Context(), p.path(t), versionFlag).CombinedOutput()
	must(t, err)
	if !strings.Contains(string(version), documented) {
		t.Skipf("the manual describes this only for %s with %q", p.name, documented)
	}
}
