package wire

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"
)

func opened(conn net.Conn) httptrace.GotConnInfo { return httptrace.GotConnInfo{Conn: conn} }
func reused(conn net.Conn) httptrace.GotConnInfo {
	return httptrace.GotConnInfo{Conn: conn, Reused: true}
}

func write(t *testing.T) *http.Request {
	return httptest.NewRequestWithContext(t.Context(), http.MethodPost, "https://api.test/", nil)
}

func TestWhichMovesFollowAGoAway(t *testing.T) {
	const ms = time.Millisecond
	type story struct {
		conns    *Conns
		from, to net.Conn
	}
	for name, c := range map[string]struct {
		toIsOlder bool
		age       time.Duration
		meanwhile func(story) // 50 ms into the wait
		want      bool
		within    time.Duration
	}{
		"it closes":                   {true, time.Second, func(s story) { s.from.Close() }, true, 51 * ms},
		"it is left for a newer one":  {false, time.Second, func(story) {}, true, 101 * ms},
		"it is left for an older one": {true, time.Second, func(story) {}, false, 2 * time.Second},
		"it is left at once":          {false, ms, func(story) {}, false, 2 * time.Second},
		"it closes, and an old stream ended too": {true, time.Second, func(s story) {
			s.from.Close()
			time.Sleep(poll / 2)
			s.conns.streamMoved(s.from, time.Now().Add(-time.Second), time.Now())
		}, false, 51 * ms},
		"it is given out again":         {false, time.Second, func(s story) { s.conns.given(reused(s.from), false, time.Now()) }, false, 2 * time.Second},
		"it closes since it is retired": {false, time.Second, func(s story) { s.conns.given(reused(s.from), true, time.Now()); s.from.Close() }, false, 51 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := story{conns: new(Conns)}
				s.from, _ = net.Pipe()
				s.to, _ = net.Pipe()
				if c.toIsOlder {
					s.conns.given(opened(s.to), false, time.Now())
				}
				s.conns.given(opened(s.from), false, time.Now())
				time.Sleep(c.age)
				s.conns.given(reused(s.from), false, time.Now())
				time.Sleep(ms)
				s.conns.given(httptrace.GotConnInfo{Conn: s.to, Reused: c.toIsOlder}, false, time.Now())

				began := time.Now()
				time.AfterFunc(50*ms-poll/4, func() { c.meanwhile(s) })
				if got := s.conns.wentAway(write(t), s.from, s.to); got != c.want || time.Since(began) > c.within {
					t.Errorf("got %v after %v, want %v within %v", got, time.Since(began), c.want, c.within)
				}
				time.Sleep(time.Second) // for meanwhile to end
				if s.conns.wentAway(write(t), s.to, s.to) {
					t.Error("a move to the same connection passed for a GOAWAY")
				}
			})
		})
	}
}

func TestOtherConnectionsCannotMakeARetiredOnePassForAGoAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, retires := range []bool{false, true} {
			conns := new(Conns)
			from, _ := net.Pipe()
			conns.given(opened(from), retires, time.Now())
			from.Close()
			for others := 1; others < 10*slots; others++ {
				time.Sleep(time.Millisecond)
				to, _ := net.Pipe()
				conns.given(opened(to), false, time.Now())
				if got, want := conns.wentAway(write(t), from, to), !retires && others < slots; got != want {
					t.Fatalf("retired %t, after %d others: got %t, want %t", retires, others, got, want)
				}
			}
		}
	})
}

func TestHowLongAStreamCanCrossAGoAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		for _, c := range []struct{ oldSetup, nextSetup, longest time.Duration }{
			{0, 0, 100 * ms}, {300 * ms, 0, 400 * ms}, {20 * ms, 300 * ms, 400 * ms}, {0, 3 * time.Second, time.Second},
		} {
			for _, lasted := range []time.Duration{c.longest, c.longest + 1} {
				conns, began := new(Conns), time.Now()
				from, to := net.Pipe()
				conns.given(opened(from), false, began.Add(-c.oldSetup))
				conns.given(opened(to), false, began.Add(-c.nextSetup))
				conns.streamMoved(from, began, began.Add(lasted))
				if got := conns.showsReset(from, to); got != (lasted > c.longest) {
					t.Errorf("%+v: a stream of %v shows a reset: %t", c, lasted, got)
				}
			}
		}
	})
}
