package test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// A firewall relays connections to a server, and can forget them in silence.
type firewall struct {
	url   string
	mu    sync.Mutex
	conns []*atomic.Bool
}

func newFirewall(t *testing.T, s *httptest.Server) *firewall {
	f := new(firewall)
	f.url = s.URL[:len(s.URL)-len(s.Listener.Addr().String())] + rawServer(t, func(_ int, conn net.Conn) {
		dead := new(atomic.Bool)
		f.mu.Lock()
		f.conns = append(f.conns, dead)
		f.mu.Unlock()
		relay(swallower{conn, dead}, s.Listener.Addr().String())
	})
	return f
}

// forget kills the connections so far, and returns their number.
func (f *firewall) forget() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, dead := range f.conns {
		dead.Store(true)
	}
	return len(f.conns)
}

// clientOf returns NewClient's Transport, trusting s.
func clientOf(t *testing.T, s *httptest.Server, p rebound.Policy) *rebound.Transport {
	tr := rebound.NewClient(p).Transport.(*rebound.Transport)
	tr.Base.(*http.Transport).TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	t.Cleanup(tr.CloseIdleConnections)
	return tr
}

// gathering answers requests to /burst only once n of them are under way.
func gathering(n int) http.HandlerFunc {
	var mu sync.Mutex
	waiting, all := 0, make(chan struct{})
	return func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/burst" {
			return
		}
		mu.Lock()
		mine := all
		if waiting++; waiting == n {
			close(all)
			waiting, all = 0, make(chan struct{})
		}
		mu.Unlock()
		select {
		case <-mine:
		case <-r.Context().Done():
		}
	}
}

// burst makes n calls at once, with time to spare.
func burst(t *testing.T, tr *rebound.Transport, n int, url string) {
	ctx := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.AttemptTimeout = time.Minute })
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if got := fetch(tr, request(ctx, "GET", url+"/burst", nil)); got.status != 200 {
				t.Errorf("a call of the burst got %+v", got)
			}
		})
	}
	wg.Wait()
}

func TestNewClientKeepsABurstsConnections(t *testing.T) {
	t.Parallel()
	s := serve(t, false, gathering(50))
	f, tr := newFirewall(t, s), clientOf(t, s, rebound.Policy{})
	for range 20 {
		burst(t, tr, 50, f.url)
	}
	equal(t, "connections", f.forget(), 50)
}

func TestDeadPoolFailsNoCall(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(gathering(20))
		for name, wrap := range map[string]bool{"as it is": false, "wrapped": true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := serve(gathering(20))
				f, tr := newFirewall(t, s), clientOf(t, s, rebound.Policy{AttemptTimeout: sec, BaseDelay: 50 * ms})
				if pool := tr.Base.(*http.Transport); wrap {
					tr.Base = wrapped(pool)
					defer pool.CloseIdleConnections()
				}
				burst(t, tr, 20, f.url)
				f.forget()
				fetch(tr, get(t, f.url)).want(t, 200)
			})
		}
		if s.EnableHTTP2 {
			return // a twin shares its connection, until a ping finds that dead
		}
		f, tr := newFirewall(t, s), clientOf(t, s, rebound.Policy{})
		burst(t, tr, 20, f.url)
		f.forget()
		withTime(tr, 4*sec, get(t, f.url)).want(t, 200)
	})
}

func TestTimeoutsCloseIdleConnectionsOnceIn30s(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := rebound.NewClient(rebound.Policy{MaxAttempts: 1, AttemptTimeout: 10 * sec}).Transport.(*rebound.Transport)
		pool, closedAt, began := tr.Base.(*http.Transport), make(chan time.Duration, 10), time.Now()
		pool.Proxy, pool.DialContext = nil, func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				for buf := make([]byte, 1<<10); ; {
					if _, err := far.Read(buf); err != nil {
						closedAt <- time.Since(began)
						return
					}
					fmt.Fprint(far, "HTTP/1.1 204 No Content\r\n\r\n")
				}
			}()
			return near, nil
		}
		tr.Base = step(hang)
		for range 5 {
			fetch(pool, get(t, mockURL)).want(t, 204)
			fetch(tr, get(t, mockURL))
		}
		pool.CloseIdleConnections()
		equal(t, "closes", fmt.Sprint(<-closedAt, <-closedAt, <-closedAt), "10s 40s 50s")
	})
}

func TestDeadConnectionDoesNotSwallowEveryPost(t *testing.T) {
	t.Parallel()
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(reply(200))
		f, tr := newFirewall(t, s), &rebound.Transport{Base: s.Client().Transport} // which sends no pings
		fetch(tr, get(t, f.url)).want(t, 200)
		f.forget()
		wantIs(t, withTime(tr, 200*ms, post(t, f.url)).err, context.DeadlineExceeded)
		withTime(tr, 200*ms, post(t, f.url)) // HTTP/2 sends this one on the connection that it retires
		withTime(tr, 20*sec, post(t, f.url)).want(t, 200)
	})
}

func TestWhichTimeoutsRetireAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var retired atomic.Int32
		tr := &rebound.Transport{Base: step(func(req *http.Request) (*http.Response, error) {
			if req.Close {
				retired.Add(1)
			}
			if req.URL.Path == "/hang" {
				return hang(req)
			}
			return answer(200)(req)
		})}
		timeOut := func() { withTime(tr, sec, post(t, mockURL+"hang")) }
		next := func() int32 {
			for range 3 {
				fetch(tr, post(t, mockURL)).want(t, 200)
			}
			time.Sleep(sec)
			return retired.Swap(0)
		}
		timeOut()
		equal(t, "after a timeout", next(), 1)

		time.AfterFunc(sec/2, func() { fetch(tr, post(t, mockURL)) })
		timeOut()
		equal(t, "when another call was answered meanwhile", next(), 0)

		for range 10 {
			go timeOut()
			time.Sleep(sec / 20)
		}
		time.Sleep(700 * ms) // the first few have timed out
		go timeOut()
		time.Sleep(2 * sec)
		equal(t, "for all that shared a connection", next(), 1)
	})
}

func TestTimeoutLeavesTheCallsOnItsConnectionAlone(t *testing.T) {
	started, finish := make(chan struct{}), make(chan struct{})
	var p peers
	s := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			close(started)
			<-finish
		case "/hang":
			neverReply(w, r)
		}
		fmt.Fprint(w, p.number(r))
	})
	tr, slow := &rebound.Transport{Base: s.Client().Transport}, make(chan result)
	go func() { slow <- fetch(tr, post(t, s.URL+"/slow")) }()
	<-started
	withTime(tr, 50*ms, post(t, s.URL+"/hang"))
	fetch(tr, post(t, s.URL)).wantBody(t, "1")
	fetch(tr, post(t, s.URL)).wantBody(t, "2")
	close(finish)
	(<-slow).wantBody(t, "1")
}
