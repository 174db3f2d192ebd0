package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/h2"
)

// page answers 503 with a text, some time after the request has been read.
func page(after time.Duration, text string, headers ...string) step {
	return func(req *http.Request) (*http.Response, error) {
		fetch(answer(200), req)
		return slowly(after, answerWith(503, strings.NewReader(text), headers...))(req)
	}
}

// outcome sends req, and returns what its caller and OnDone get.
func outcome(base http.RoundTripper, p rebound.Policy, req *http.Request) (got result, done rebound.Event) {
	p.OnDone = func(e rebound.Event) { done = e }
	return fetch(&rebound.Transport{Base: base, Policy: p}, req), done
}

func TestWhich503LetsAWriteGoAgain(t *testing.T) {
	const envoy = "upstream connect error or disconnect/reset before headers. "
	for name, c := range map[string]struct {
		after    time.Duration
		text     string
		headers  []string
		declined bool
	}{
		"prompt":                {sec, "deploying", nil, true},
		"late":                  {sec + ms, "deploying", nil, false},
		"late, with a hint":     {5 * sec, "", []string{"Retry-After", "0"}, true},
		"haproxy":               {3 * sec, "<h1>503</h1>\nNo server is available to handle this request.", nil, true},
		"Envoy with no backend": {3 * sec, "no healthy upstream", nil, true},
		"Envoy refused":         {3 * sec, envoy + "reset reason: remote connection failure, transport failure reason: 111", nil, true},
		"Envoy full":            {3 * sec, envoy + "reset reason: overflow", nil, true},
		"Envoy cut":             {0, envoy + "reset reason: connection termination", nil, false},
		"Envoy's second try":    {0, envoy + "retried and the latest reset reason: connection timeout", nil, false},
		"Varnish":               {0, "<title>503 Backend fetch failed</title>", []string{"Retry-After", "5"}, false},
		"Varnish, styled":       {0, "Sorry!", []string{"Retry-After", "5", "Server", "Varnish"}, false},
		"Heroku":                {0, `<iframe src="//www.herokucdn.com/error-pages/application-error.html">`, nil, false},
		"Fastly":                {0, "Error 503 first byte timeout", nil, false},
		"a long page":           {0, "<title>Timeout</title>" + content(200<<10, 1), nil, false},
		"Proxy-Status before":   {3 * sec, "", []string{"Proxy-Status", "edge; error=connection_refused"}, true},
		"Proxy-Status after":    {0, "", []string{"Proxy-Status", "edge;error=http_response_timeout", "Retry-After", "1"}, false},
		"Proxy-Status of both":  {0, "", []string{"Proxy-Status", "a; error=connection_terminated, b; error=dns_error"}, false},
		"Proxy-Status of none":  {0, "", []string{"Proxy-Status", "edge; received-status=503"}, true},
	} {
		bubble(t, name, func(t *testing.T) {
			first := page(c.after, c.text, c.headers...)
			got, done := outcome(play(first, answer(200)), quick(), post(t, mockURL))
			if equal(t, "MaybeApplied", done.MaybeApplied, !c.declined); c.declined {
				got.want(t, 200)
			} else {
				got.want(t, 503).wantBody(t, c.text)
				equal(t, "reason", done.Reason, rebound.ReasonUnsafe)
			}

			equal(t, "GET", retried(quick(), get(t, mockURL), first), true)
			equal(t, "keyed POST", retried(quick(), request(t.Context(), "POST", mockURL, nil, "Idempotency-Key", "k"), first), true)
			got, _ = outcome(play(first, answer(412)), quick(), request(t.Context(), "PUT", mockURL, nil, "If-None-Match", "*"))
			equal(t, "the 412 of a conditional PUT is believed", got.status == 412, c.declined)
		})
	}
}

func TestA503IsTimedFromTheEndOfTheUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		equal(t, "a slow upload", retried(quick(), request(t.Context(), "POST", mockURL, drip(5, sec)), page(sec, "")), true)
		equal(t, "and a slow 503", retried(quick(), request(t.Context(), "POST", mockURL, drip(5, sec)), page(2*sec, "")), false)
		equal(t, "a slow dial", retried(quick(), post(t, mockURL), slowly(5*sec, func(req *http.Request) (*http.Response, error) {
			trace := httptrace.ContextClientTrace(req.Context())
			trace.WroteHeaderField("Host", nil)
			trace.WroteHeaders()
			return page(sec, "")(req)
		})), true)
	})
}

func TestLookingAtA503TakesNothingFromAnyone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "<title>Timeout</title>"
		var seen []byte
		p := rebound.Policy{Classify: func(e rebound.Event, _ *rebound.Verdict) { seen, _ = io.ReadAll(e.Response.Body) }}
		slow := func() step { return answerWith(503, io.MultiReader(strings.NewReader(text), drip(3, sec))) }
		fetch(newRig(slow(), p), post(t, mockURL)).wantBody(t, text+"xxx")
		equal(t, "what Classify read", string(seen), text+"xxx")

		got, done := outcome(slow(), quick(), post(t, mockURL))
		got.wantBody(t, text+"xxx")
		equal(t, "time until the caller has the response", done.Elapsed, 100*ms)

		p.Budget = 5 * sec
		got, done = outcome(answerWith(503, io.MultiReader(strings.NewReader(text), drip(9, sec))), p, post(t, mockURL))
		got.wantBody(t, text+"xxxxxxxxx")
		equal(t, "time with a Classify that reads on", done.Elapsed, p.Budget)
	})
}

func TestPostBehindTimeoutHandlerRunsOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(http.TimeoutHandler(http.HandlerFunc(neverReply), ms, "").ServeHTTP)
		got, done := outcome(s.Client().Transport, quick(), post(t, s.URL))
		got.want(t, 503)
		equal(t, "attempts, and MaybeApplied", fmt.Sprint(done.Attempt, done.MaybeApplied), "1 true")
	})
}

// wrapped hides that a Base is an *http.Transport.
func wrapped(base http.RoundTripper) step { return base.RoundTrip }

func TestContinueIsNotAnAnswer(t *testing.T) {
	url := h2Server(t, func(c h2.Conn, stream uint32) {
		c.Send(h2.Headers, h2.EndHeaders, stream, h2.Status(100))
		reset(0x7)(c, stream)
	})
	got, _ := outcome(wrapped(h2Pool(t)), quick(), request(t.Context(), "POST", url, strings.NewReader("order"), "Expect", "100-continue"))
	wantError(t, got.err, rebound.ReasonUnsafe, 1)
}

func TestConnectionThatCannotBeComparedIsStillKnown(t *testing.T) {
	base := h2Pool(t)
	base.DialContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		return closeWatcher{conn, func() {}}, err
	}
	got, _ := outcome(wrapped(base), quick(), post(t, h2Server(t, reset(0x7))))
	wantError(t, got.err, rebound.ReasonUnsafe, 1)
}

func TestPostOutlastsARestartAfterAGoAway(t *testing.T) {
	base, dials := h2Pool(t), 0
	base.DialContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		if dials++; dials == 2 {
			return nil, errRefused
		}
		return net.Dial(network, addr)
	}
	got, _ := outcome(base, quick(), post(t, h2Server(t, goAway)))
	got.want(t, 200)
}

func TestWrappedBaseKeepsGetBody(t *testing.T) {
	fetch(newRig(step(func(req *http.Request) (*http.Response, error) {
		equal(t, "GetBody", req.GetBody != nil, true)
		return answer(200)(req)
	}), quick()), post(t, "https://api.test/"))
}

// A fusedConn fails each Write, with nothing written, once it is blown.
type fusedConn struct {
	net.Conn
	blown *atomic.Bool
}

func (c fusedConn) Write(p []byte) (int, error) {
	if c.blown.Load() {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestPostLeavesAnHTTP1ConnectionThatTookNoneOfIt(t *testing.T) {
	var count atomic.Int32
	s := httptest.NewTLSServer(inTurn(&count, reply(200)))
	defer s.Close()
	fuses := make(chan *atomic.Bool, 2)
	base := s.Client().Transport.(*http.Transport)
	base.DialTLSContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := tls.Dial(network, addr, base.TLSClientConfig)
		fuse := new(atomic.Bool)
		fuses <- fuse
		return fusedConn{conn, fuse}, err
	}
	r := newRig(base, quick())
	fetch(r, get(t, s.URL)).want(t, 200)
	(<-fuses).Store(true)
	fetch(r, post(t, s.URL)).want(t, 200)
	equal(t, "requests", count.Load(), 2)
}

// A write keeps its GetBody for a host that last spoke HTTP/1.1.
func TestPostIsNotResentWhenItsHostTurnsToHTTP2(t *testing.T) {
	for _, c := range []struct {
		pooled bool
		body   string
	}{{false, "order"}, {false, ""}, {true, "order"}, {true, ""}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			fault, sends := counting(h2.Conn.RefuseWhileClosing)
			script := faultFirst(1000, fault)
			s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") }))
			s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
				script(h2.Conn{Conn: conn})
			}}
			s.Config.ErrorLog = log.New(io.Discard, "", 0) // a stopped resend leaves a handshake unfinished
			var greeted atomic.Bool
			s.EnableHTTP2, s.TLS = true, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				if greeted.Swap(true) {
					return s.TLS, nil
				}
				return &tls.Config{Certificates: s.TLS.Certificates}, nil
			}}
			s.StartTLS()
			defer s.Close()
			defer s.CloseClientConnections()
			tr := &rebound.Transport{Base: s.Client().Transport, Policy: quick()}
			if c.pooled {
				tr.Base = &rebound.Pool{Base: tr.Base.(*http.Transport)}
			}
			fetch(tr, post(t, s.URL)).want(t, 200)
			got := fetch(tr, request(t.Context(), "POST", s.URL, strings.NewReader(c.body)))
			wantError(t, got.err, rebound.ReasonUnsafe, 1)
			equal(t, "sends", sends.Load(), 1)
		})
	}
}

func TestBlankKeyDoesNotLetNetHTTPResend(t *testing.T) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		for _, key := range []string{"", " ", `""`} {
			var count atomic.Int32
			s := serve(t, false, inTurn(&count, reply(200), func(w http.ResponseWriter, r *http.Request) {
				if len(r.Header[name]) != 1 {
					t.Errorf("%s did not arrive: %v", name, r.Header)
				}
				abort(w, r)
			}, reply(200)))
			r := newRig(s.Client().Transport, quick())
			fetch(r, get(t, s.URL)).want(t, 200) // net/http resends only on a reused connection
			req := request(t.Context(), "POST", s.URL, strings.NewReader("order"), name, key)
			wantError(t, fetch(r, req).err, rebound.ReasonUnsafe, 1)
			equal(t, "requests", count.Load(), 2)
			equal(t, "the caller's header", fmt.Sprint(req.Header), fmt.Sprint(header(name, key)))
		}
	}
}

func TestWriteThatNetHTTPResentMayHaveBeenApplied(t *testing.T) {
	var count atomic.Int32
	s := serve(t, false, inTurn(&count, reply(200), abort, reply(409), reply(201)))
	fetch(s.Client().Transport, get(t, s.URL)).want(t, 200)
	got, done := outcome(s.Client().Transport, quick(), request(t.Context(), "POST", s.URL, nil, "Idempotency-Key", "k"))
	got.want(t, 201) // the 409 was its own first send, still running
	equal(t, "attempts, and MaybeApplied", fmt.Sprint(done.Attempt, done.MaybeApplied), "2 true")
}

// Endpoints share no record of keys, so each applies a keyed write once.
func TestWriteIsAppliedOnceAmongEndpoints(t *testing.T) {
	type fault struct {
		applied bool
		step    step
	}
	faults := []fault{
		{false, traced(false, fail(errRefused))}, {false, answer(429, "Retry-After", "3")}, {false, answer(503)},
		{false, page(3*sec, "no healthy upstream")}, {true, page(0, "Backend fetch failed", "Retry-After", "5")},
		{true, page(2*sec, "")}, {true, answer(504)}, {true, traced(true, hang)}, {true, traced(true, fail(errReset))}, {true, answer(201)},
	}
	rapid.Check(t, func(t *rapid.T) {
		p := rebound.Policy{Endpoints: regions, MaxAttempts: 8, Hedge: rapid.Bool().Draw(t, "hedge"), FailFast: rapid.Bool().Draw(t, "fail fast")}
		if rapid.Bool().Draw(t, "limiter") {
			p.Limiter = new(rebound.Limiter)
		}
		key := rapid.SampledFrom([]string{"k", "", `""`}).Draw(t, "key")
		plan := rapid.SliceOfN(rapid.IntRange(0, len(faults)-1), 8, 8).Draw(t, "faults")
		rapid.SyncTest(t, func(t *rapid.T) {
			applied, times, sent := map[string]bool{}, 0, 0
			got, done := outcome(step(func(req *http.Request) (*http.Response, error) {
				f := faults[plan[sent]]
				if sent++; f.applied && (key != "k" || !applied[req.URL.Host]) {
					applied[req.URL.Host] = true
					times++
				}
				return f.step(req)
			}), p, request(t.Context(), "POST", regions[0], bytes.NewReader([]byte("order")), "Idempotency-Key", key))
			if times > 1 || got.status != 201 && done.MaybeApplied != (times == 1) {
				t.Fatalf("applied %d times; got %+v, MaybeApplied %v", times, got, done.MaybeApplied)
			}
		})
	})
}

func TestWhichWritesLeaveAnEndpointThatMayHaveAppliedThem(t *testing.T) {
	for _, c := range []struct {
		method string
		assume bool
		first  step
		want   string
	}{
		{"POST", false, answer(504), "eu eu"},
		{"POST", false, answer(503), "eu us"},
		{"POST", true, answer(504), "eu us"},
		{"PUT", false, answer(504), "eu us"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, f := overRegions(rebound.Policy{AssumeIdempotent: c.assume}, map[string]step{"eu": play(c.first, answer(200)).RoundTrip})
			fetch(r, request(t.Context(), c.method, regions[0], nil, "Idempotency-Key", "k")).want(t, 200)
			equal(t, "order", f.called(), c.want)
		})
	}
}

// The connection that a retry retires closes just as one does after a GOAWAY.
func TestPostIsNotResentFromARetiredConnection(t *testing.T) {
	arrived, retired := make(chan uint32, 1), make(chan h2.Conn, 1)
	url := h2Faults(t, 2, func(c h2.Conn, stream uint32) {
		if stream == 1 {
			arrived <- stream
			return
		}
		c.Answer(stream, 200)
		retired <- c
	})
	r := newRig(wrapped(h2Pool(t)), quick())
	go func() {
		stream, last := <-arrived, get(t, url)
		last.Close = true
		fetch(r, last)
		reset(0x7)(<-retired, stream)
	}()
	wantError(t, fetch(r, post(t, url)).err, rebound.ReasonUnsafe, 1)
}
