package wire

import (
	"net"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"
)

func opened(conn net.Conn) httptrace.GotConnInfo { return httptrace.GotConnInfo{Conn: conn} }
func reused(conn net.Conn) httptrace.GotConnInfo {
	return httptrace.GotConnInfo{Conn: conn, Reused: true}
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
		"it closes":                     {true, time.Second, func(s story) { s.from.Close() }, true, 51 * ms},
		"it is left for a newer one":    {false, time.Second, func(story) {}, true, 100 * ms},
		"it is left for an older one":   {true, time.Second, func(story) {}, false, 2 * time.Second},
		"it is left at once":            {false, ms, func(story) {}, false, 2 * time.Second},
		"it is given out again":         {false, time.Second, func(s story) { s.conns.given(reused(s.from), false) }, false, 2 * time.Second},
		"it closes since it is retired": {false, time.Second, func(s story) { s.conns.given(reused(s.from), true); s.from.Close() }, false, 51 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := story{conns: new(Conns)}
				s.from, _ = net.Pipe()
				s.to, _ = net.Pipe()
				if c.toIsOlder {
					s.conns.given(opened(s.to), false)
				}
				s.conns.given(opened(s.from), false)
				time.Sleep(c.age)
				s.conns.given(reused(s.from), false)
				time.Sleep(ms)
				s.conns.given(httptrace.GotConnInfo{Conn: s.to, Reused: c.toIsOlder}, false)

				began := time.Now()
				time.AfterFunc(50*ms, func() { c.meanwhile(s) })
				if got := s.conns.wentAway(t.Context(), s.from, s.to); got != c.want || time.Since(began) > c.within {
					t.Errorf("got %v after %v, want %v within %v", got, time.Since(began), c.want, c.within)
				}
				if s.conns.wentAway(t.Context(), s.to, s.to) {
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
			conns.given(opened(from), retires)
			from.Close()
			for others := 1; others < 10*slots; others++ {
				time.Sleep(time.Millisecond)
				to, _ := net.Pipe()
				conns.given(opened(to), false)
				if got, want := conns.wentAway(t.Context(), from, to), !retires && others < slots; got != want {
					t.Fatalf("retired %t, after %d others: got %t, want %t", retires, others, got, want)
				}
			}
		}
	})
}
