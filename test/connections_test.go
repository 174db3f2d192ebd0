package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// peers numbers a server's connections from 1, by their first request.
type peers struct {
	mu   sync.Mutex
	seen []string
}

func (p *peers) number(r *http.Request) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.seen, r.RemoteAddr) {
		p.seen = append(p.seen, r.RemoteAddr)
	}
	return slices.Index(p.seen, r.RemoteAddr) + 1
}

func TestRetryLeavesASickBackend(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		var p peers
		s := serve(func(w http.ResponseWriter, r *http.Request) {
			if p.number(r) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		r := newRig(s.Client().Transport, quick())
		for range 10 {
			fetch(r, get(t, s.URL)).want(t, 200)
		}
		equal(t, "retries", len(r.retries), 2)
		equal(t, "connections", len(p.seen), 2)
	})
}

func TestRetiredConnectionFinishesItsOtherCalls(t *testing.T) {
	var p peers
	started, finish := make(chan struct{}), make(chan struct{})
	s := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
		switch n := p.number(r); {
		case r.URL.Path == "/slow":
			close(started)
			<-finish
			fmt.Fprint(w, "on connection ", n)
		case n == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r, slow := newRig(s.Client().Transport, quick()), make(chan result)
	go func() { slow <- fetch(r, request(t.Context(), "POST", s.URL+"/slow", nil)) }()
	<-started
	got := fetch(r, get(t, s.URL))
	close(finish)
	(<-slow).wantBody(t, "on connection 1")
	got.want(t, 200)
}

func TestWhichAttemptsRetireTheirConnection(t *testing.T) {
	for name, c := range map[string]struct {
		fails   step
		headers []string
		busy    bool // the host answers other calls meanwhile
		want    string
	}{
		"503":                 {fails: answer(503), want: "[2 4]"},
		"a timeout":           {fails: hang, want: "[2 4]"},
		"429":                 {fails: answer(429), want: "[]"},
		"a reset":             {fails: fail(errReset), want: "[]"},
		"an upgrade":          {fails: answer(503), headers: []string{"Upgrade", "websocket"}, want: "[]"},
		"others are answered": {fails: answer(503), busy: true, want: "[]"},
	} {
		bubble(t, name, func(t *testing.T) {
			var retired []int
			tr := &rebound.Transport{Policy: rebound.Policy{AttemptTimeout: time.Second}}
			tr.Base = step(func(req *http.Request) (*http.Response, error) {
				if req.Close {
					retired = append(retired, rebound.Attempt(req.Context()))
				}
				if req.URL.Path == "/other" {
					return answer(200)(req)
				}
				return c.fails(req)
			})
			if c.busy {
				tr.Policy.OnRetry = func(rebound.Event) { fetch(tr, get(t, mockURL+"other")) }
			}
			fetch(tr, get(t, mockURL, c.headers...))
			equal(t, "attempts that closed", fmt.Sprint(retired), c.want)
		})
	}
}

func TestOneCallRetiresASharedConnection(t *testing.T) {
	for protocol, want := range map[int]int32{1: 8, 2: 1} {
		synctest.Test(t, func(t *testing.T) {
			var retired atomic.Int32
			crowd(t.Context(), newRig(step(func(req *http.Request) (*http.Response, error) {
				if req.Close {
					retired.Add(1)
				}
				return &http.Response{StatusCode: http.StatusServiceUnavailable, ProtoMajor: protocol}, nil
			}), rebound.Policy{MaxAttempts: 2}), 8, mockURL)
			equal(t, fmt.Sprint("retirements over HTTP/", protocol), retired.Load(), want)
		})
	}
}

func TestBusyClientOfAFlakyHostKeepsItsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, calls = 32, 3200
		var sent, retired atomic.Int32
		tr := &rebound.Transport{Policy: rebound.Policy{BaseDelay: 5 * time.Millisecond}, Base: step(func(req *http.Request) (*http.Response, error) {
			if req.Close {
				retired.Add(1)
			}
			rng := rand.New(rand.NewPCG(uint64(sent.Add(1)), 0))
			time.Sleep(time.Duration(10e6 + rng.Int64N(20e6)))
			if rng.Float64() < 0.2 {
				return answer(503)(req)
			}
			return answer(200)(req)
		})}
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for range calls / workers {
					fetch(tr, get(t, mockURL))
				}
			})
		}
		wg.Wait()
		between(t, "connections retired", int(retired.Load()), 0, calls/100)
	})
}

// Over HTTP/2 a call can be handed a connection just as another retires it.
func TestPostSurvivesBeingHandedARetiredConnection(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		body  func() io.Reader
		times int32 // that it happens in a row
		ready bool  // another connection is
	}{
		"a stream":               {func() io.Reader { return &counted{Reader: strings.NewReader("data")} }, 1, true},
		"a stream, and no other": {func() io.Reader { return &counted{Reader: strings.NewReader("data")} }, 1, false},
		"bytes, 3 times":         {func() io.Reader { return strings.NewReader("data") }, 3, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var applied, retired atomic.Int32
			s := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
				if sent, err := io.ReadAll(r.Body); r.Method == http.MethodPost {
					applied.Add(1)
					fmt.Fprint(w, string(sent), err)
				}
			})
			base := s.Client().Transport
			fetch(base, get(t, s.URL))
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
				if retired.Add(1) <= c.times {
					last := get(t, s.URL)
					last.Close = true
					fetch(base, last)
					if c.ready {
						fetch(base, get(t, s.URL))
					}
				}
			}})
			fetch(newRig(base, quick()), request(ctx, "POST", s.URL, c.body())).wantBody(t, "data<nil>")
			equal(t, "times applied", applied.Load(), 1)
		})
	}
}
