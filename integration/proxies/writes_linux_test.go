package proxies

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestNoPostIsDoubledWhenTheBackendDies(t *testing.T) {
	// TestVarnishResendsOnlyAPostWithoutABody shows why Varnish needs this setting.
	through(t, failAfterTheWork(400, settings{FreshUpstream: true}, hangUp), haproxy, varnish)
}

// With more calls than one connection has streams, net/http would resend a
// refused POST on another connection, just as it does after a GOAWAY.
func TestNoPostIsDoubledOverSeveralConnections(t *testing.T) {
	t.Parallel()
	var ports sync.Map
	failAfterTheWork(400, settings{MaxStreams: callers / 4}, func(w http.ResponseWriter, req *http.Request) {
		ports.Store(req.Header.Get("Client-Port"), true)
		hangUp(w, req)
	})(t, haproxyH2)
	used := 0
	for range ports.Range {
		used++
	}
	if used <= 3 {
		t.Errorf("three clients met the fault over %d connections; want more", used)
	}
}

// After a reload the POSTs' connection has had a GOAWAY, and so net/http moves them
// to another when haproxy resets them, as it does with those that a GOAWAY left out.
func TestNoPostIsDoubledWhenTheBackendDiesAfterAReload(t *testing.T) {
	t.Parallel()
	for _, s := range stacks {
		t.Run(string(s), func(t *testing.T) {
			t.Parallel()
			var warm atomic.Int32
			dying := make(chan struct{})
			die := sync.OnceFunc(func() { close(dying) })
			defer die()
			r := newRig(t, haproxyH2, settings{}, func(w http.ResponseWriter, req *http.Request) {
				if req.Method == http.MethodPost {
					<-dying
					hangUp(w, req)
				}
				// haproxy resets a stream only if its connection to the backend had been used before.
				for warm.Add(1); warm.Load() < callers && req.Context().Err() == nil; {
					time.Sleep(time.Millisecond)
				}
			})
			r.stack = s
			r.newClient()
			r.backend.start(t)
			r.batch(callers, get)
			r.running.Wait()
			r.batch(callers, post, emptyPost)
			r.awaitApplied(2 * callers)
			late := time.After(time.Second) // for a GOAWAY to have crossed them, however slow the machine

			r.generation.Add(1)
			r.current.Store(0)
			r.proxy.reload(func() bool { r.call(get); return r.current.Load() > 0 })
			<-late
			die()

			_, posts := r.audit()
			for _, c := range posts {
				r.expect(c, !c.succeeded(), "the caller to hear of the fault")
			}
		})
	}
}

func TestNoPostIsDoubledWhenTheProxyTimesOut(t *testing.T) {
	through(t, failAfterTheWork(100, settings{Timeout: 200 * time.Millisecond}, hang), haproxy, varnish)
}

func TestNoPostIsDoubledWhenTheHandlerTimesOut(t *testing.T) {
	through(t, failAfterTheWork(100, settings{}, overrun), haproxy, varnish)
}

// failAfterTheWork returns a test that sends n plain POSTs with each client. The
// fault strikes one in five, so that it meets connections that are in use.
func failAfterTheWork(n int, s settings, fault http.HandlerFunc) func(*testing.T, route) {
	const every = 5
	return func(t *testing.T, route route) {
		arrivals := map[bool]*atomic.Int32{false: {}, true: {}} // with a body, and without
		var struck sync.Map
		r := newRig(t, route, s, func(w http.ResponseWriter, req *http.Request) {
			if arrivals[req.URL.RawQuery == "empty"].Add(1)%every == 0 {
				struck.Store(req.URL.Path, true)
				fault(w, req)
			}
		})
		r.backend.start(t)
		r.eachStack(func(r *rig) {
			r.batch(n, post, emptyPost)
			_, posts := r.audit()
			faults, doubled := map[kind]int{}, 0
			for _, c := range posts {
				if _, ok := struck.Load(c.id); ok {
					faults[c.kind]++
					r.expect(c, !c.succeeded(), "the caller to hear of the fault")
				}
				if len(r.backend.applied(c.id)) > 1 {
					doubled++
				}
			}
			r.t.Logf("%v, %s: %d of %d POSTs were doubled; the fault struck %v", route, r.stack, doubled, len(posts), faults)
			// A POST that is lost with another's connection may never arrive.
			if least := n / 2 / every / 2; min(faults[post], faults[emptyPost]) < least {
				r.t.Errorf("want the fault to strike each kind at least %d times", least)
			}
		})
	}
}

// When a reused connection to the backend closes unanswered, Varnish sends the
// request again unless it has used up a body. No client can see that.
func TestVarnishResendsOnlyAPostWithoutABody(t *testing.T) {
	t.Parallel()
	skipUnlessDocumented(t, varnish, "-V", "varnish-7.1.")
	r := newRig(t, route{varnish, 1}, settings{}, func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			hangUp(w, req)
		}
	})
	r.backend.start(t)
	for range 5 {
		r.call(get) // leaves a connection to reuse
		r.call(post)
	}
	r.audit()

	// Varnish may answer a GET before it has put the connection back.
	await(t, "Varnish to resend a POST", func() bool {
		r.call(get)
		c := r.call(emptyPost)
		r.expect(c, c.sends.Load() == 1, "the client to send it once")
		return c.succeeded() && len(r.backend.applied(c.id)) == 2
	})
}

func TestSafeCallsAreRetriedAfterAny503(t *testing.T) {
	t.Parallel()
	// All at once, since Varnish asks for a wait of five seconds.
	var rigs []*rig
	for _, program := range []*program{nginx, haproxy, varnish} {
		fault := overrun
		if program == varnish {
			fault = hangUp
		}
		r := newRig(t, route{program, 2}, settings{FreshUpstream: true}, fault)
		r.backend.start(t)
		r.batch(3*callers/4, get, keyedPost, post)
		rigs = append(rigs, r)
	}
	for _, r := range rigs {
		safe, posts := r.audit()
		for _, c := range safe {
			r.expect(c, c.attempts() == 2 && retriedOnly(c, http.StatusServiceUnavailable), "success after one 503")
		}
		for _, c := range posts {
			r.expect(c, c.status == http.StatusServiceUnavailable && c.err == nil && c.maybeApplied(), "the 503, and MaybeApplied")
			r.expect(c, strings.Contains(c.body, "<title>") && strings.Contains(c.body, "</html>"), "the whole page")
		}
	}
}
