package test

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rebound/rebound"
)

func TestMain(m *testing.M) {
	// The same cases on every run; -rapid.seed=0 draws new ones.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	_ = flag.Set("test.parallel", "8") // most of the time goes on waiting for timeouts
	flag.Parse()
	if flag.Lookup("test.fuzz").Value.String() != "" {
		os.Exit(m.Run()) // the fuzzer keeps goroutines of its own
	}
	goleak.VerifyTestMain(m)
}

const (
	ms  = time.Millisecond
	sec = time.Second
)

// mockURL is only ever given to a Base that opens no socket.
const mockURL = "http://api.test/"

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	errReset   = &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	noJitter   = rebound.Jitter{Low: 1, High: 1}
)

// bubble runs a subtest on fake time.
func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// A step is what a Base does with one attempt, and a Base that always does so.
type step func(*http.Request) (*http.Response, error)

func (s step) RoundTrip(req *http.Request) (*http.Response, error) { return s(req) }

// A script is a Base that takes its steps in turn, repeating the last.
type script struct {
	steps []step
	mu    sync.Mutex
	times []time.Time
}

func play(steps ...step) *script { return &script{steps: steps} }

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	next := s.steps[min(len(s.times), len(s.steps)-1)]
	s.times = append(s.times, time.Now())
	s.mu.Unlock()
	return next(req)
}

func (s *script) sent() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.times)
}

// gap returns the time between the starts of attempt n and the next.
func (s *script) gap(n int) time.Duration { return s.times[n].Sub(s.times[n-1]) }

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func response(status int, body io.Reader, headers ...string) *http.Response {
	rc, ok := body.(io.ReadCloser)
	if !ok {
		rc = io.NopCloser(body)
	}
	return &http.Response{StatusCode: status, Header: header(headers...), Body: rc, ContentLength: -1}
}

// answer reads the request, and responds with the status's text as the body.
func answer(status int, headers ...string) step {
	return func(req *http.Request) (*http.Response, error) {
		if req.Body != nil {
			defer req.Body.Close()
			if _, err := io.Copy(io.Discard, req.Body); err != nil {
				return nil, err
			}
		}
		return response(status, strings.NewReader(http.StatusText(status)), headers...), nil
	}
}

func answerWith(status int, body io.Reader, headers ...string) step {
	return func(*http.Request) (*http.Response, error) { return response(status, body, headers...), nil }
}

func fail(err error) step {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func slowly(d time.Duration, next step) step {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return next(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

// traced fires the trace of a transport that did, or did not, get a connection.
func traced(connected bool, next step) step {
	return func(req *http.Request) (*http.Response, error) {
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
			trace.GetConn(req.URL.Host)
			if connected {
				trace.GotConn(httptrace.GotConnInfo{})
			}
		}
		return next(req)
	}
}

// A rig is a Transport that records what its hooks are told.
type rig struct {
	*rebound.Transport
	mu               sync.Mutex
	retries, giveUps []rebound.Event
}

func newRig(base http.RoundTripper, p rebound.Policy) *rig {
	r := new(rig)
	record := func(events *[]rebound.Event) func(rebound.Event) {
		return func(e rebound.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			*events = append(*events, e)
		}
	}
	p.OnRetry, p.OnGiveUp = record(&r.retries), record(&r.giveUps)
	r.Transport = &rebound.Transport{Base: base, Policy: p}
	return r
}

// quick is the policy for real sockets, where waits take real time.
func quick() rebound.Policy { return rebound.Policy{BaseDelay: time.Millisecond} }

func (r *rig) wantGiveUp(t testing.TB, reason rebound.Reason) {
	t.Helper()
	if len(r.giveUps) != 1 || r.giveUps[0].Reason != reason {
		t.Fatalf("OnGiveUp got %+v, want one event with reason %q", r.giveUps, reason)
	}
}

func request(ctx context.Context, method, url string, body io.Reader, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	req.Header = header(headers...)
	return req
}

func get(t testing.TB, url string, headers ...string) *http.Request {
	return request(t.Context(), http.MethodGet, url, nil, headers...)
}

// A result is a call that has been read to its end.
type result struct {
	status int
	body   string
	err    error
	took   time.Duration
}

func fetch(rt http.RoundTripper, req *http.Request) result {
	start := time.Now()
	resp, err := rt.RoundTrip(req)
	if (resp == nil) == (err == nil) {
		panic("RoundTrip must return either a response or an error")
	}
	if err != nil {
		return result{err: err, took: time.Since(start)}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, string(body), err, time.Since(start)}
}

func (r result) want(t testing.TB, status int) result {
	t.Helper()
	if r.err != nil || r.status != status {
		t.Fatalf("got status %d and error %v, want status %d", r.status, r.err, status)
	}
	return r
}

func (r result) wantBody(t testing.TB, body string) {
	t.Helper()
	if r.err != nil || r.body != body {
		t.Fatalf("got %d bytes (%.40q) and error %v, want %d bytes (%.40q)", len(r.body), r.body, r.err, len(body), body)
	}
}

func wantError(t testing.TB, err error, reason rebound.Reason, attempts int) {
	t.Helper()
	var e *rebound.Error
	if !errors.As(err, &e) || e.Reason != reason || e.Attempts != attempts {
		t.Fatalf("got %v, want an *Error with reason %q after %d attempts", err, reason, attempts)
	}
}

// asError returns the *Error that err is, once wantError has checked it.
func asError(t testing.TB, err error, reason rebound.Reason, attempts int) (e *rebound.Error) {
	t.Helper()
	wantError(t, err, reason, attempts)
	errors.As(err, &e)
	return e
}

func wantTimeout(t testing.TB, err error, field string) {
	t.Helper()
	if !os.IsTimeout(err) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a timeout that matches DeadlineExceeded and not Canceled", err)
	}
	wantText(t, err, field)
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func wantIs(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want one that matches %v", err, target)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func between[T int | int64 | uint64 | float64 | time.Duration](t testing.TB, what string, got, lo, hi T) {
	t.Helper()
	if got < lo || got > hi {
		t.Fatalf("%s: got %v, want %v to %v", what, got, lo, hi)
	}
}

// content returns n bytes that depend on the seed, and repeat nowhere.
func content(n int, seed byte) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

var endless = readerFunc(func(p []byte) (int, error) { return len(p), nil })

// drip yields n bytes, one for each interval.
func drip(n int, interval time.Duration) io.Reader {
	return io.LimitReader(readerFunc(func(p []byte) (int, error) {
		time.Sleep(interval)
		return copy(p, "x"), nil
	}), int64(n))
}

// stalled blocks until ctx ends.
func stalled(ctx context.Context) io.Reader {
	return readerFunc(func([]byte) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
}

// A counted is a body that can only be read, and counts its closes.
type counted struct {
	io.Reader
	closes atomic.Int32
}

func (c *counted) Close() error {
	c.closes.Add(1)
	return nil
}

// overBoth runs f once for each protocol, with a way to start a loopback server.
func overBoth(t *testing.T, f func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server)) {
	for name, h2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(t, func(h http.HandlerFunc) *httptest.Server { return serve(t, h2, h) })
		})
	}
}

func serve(t testing.TB, h2 bool, h http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.EnableHTTP2 = h2; h2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// inTurn hands each request to the next handler, repeating the last.
func inTurn(count *atomic.Int32, handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(count.Add(1)), len(handlers))-1](w, r)
	}
}

func reply(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, http.StatusText(status), status) }
}

// abort closes an HTTP/1.1 connection, and resets an HTTP/2 stream.
func abort(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func neverReply(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client leave
	<-r.Context().Done()
}

// rawServer hands the nth connection, counted from 1, to handle, and returns
// the server's address.
func rawServer(t testing.TB, handle func(n int, conn net.Conn)) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		for n := 1; ; n++ {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			wg.Go(func() {
				defer conn.Close()
				handle(n, conn)
			})
		}
	})
	t.Cleanup(func() {
		ln.Close()
		wg.Wait()
	})
	return ln.Addr().String()
}

func pool(t testing.TB) *http.Transport {
	base := new(http.Transport)
	t.Cleanup(base.CloseIdleConnections)
	return base
}
