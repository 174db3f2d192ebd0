package test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/h2"
)

// h2Server lets fault deal with the first request, and answers later ones 200.
func h2Server(t *testing.T, fault func(c h2.Conn, stream uint32)) string {
	return h2Faults(t, 1, fault)
}

// h2Faults lets fault deal with the first n requests.
func h2Faults(t *testing.T, n int32, fault func(c h2.Conn, stream uint32)) string {
	script := faultFirst(n, fault)
	return "http://" + rawServer(t, func(_ int, conn net.Conn) { script(h2.Conn{Conn: conn}) })
}

// counting returns fault, and the count of the requests that meet it.
func counting(fault func(h2.Conn, uint32)) (func(h2.Conn, uint32), *atomic.Int32) {
	sends := new(atomic.Int32)
	return func(c h2.Conn, stream uint32) {
		sends.Add(1)
		fault(c, stream)
	}, sends
}

func faultFirst(n int32, fault func(c h2.Conn, stream uint32)) func(h2.Conn) {
	var requests atomic.Int32
	return func(c h2.Conn) {
		c.Serve(h2.Headers, func(stream uint32, _ []byte) {
			if requests.Add(1) <= n {
				fault(c, stream)
			} else {
				c.Answer(stream, 200)
			}
		})
	}
}

func h2Pool(t *testing.T) *http.Transport {
	base := pool(t)
	base.Protocols = new(http.Protocols)
	base.Protocols.SetUnencryptedHTTP2(true)
	return base
}

func reset(code uint32) func(h2.Conn, uint32) {
	return func(c h2.Conn, stream uint32) { c.Reset(stream, code) }
}

// goAway ends the connection gracefully, and leaves out every stream.
func goAway(c h2.Conn, _ uint32) { c.GoAway(0, 0) }

func TestHTTP2FaultsAreRetried(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]func(h2.Conn, uint32){
		"server sent GOAWAY": func(c h2.Conn, stream uint32) {
			c.GoAway(stream, 0)
			_ = c.Conn.(*net.TCPConn).CloseWrite()
		},
		"received GOAWAY from server": func(c h2.Conn, _ uint32) { c.GoAway(0, 2) },
		"graceful shutdown GOAWAY":    goAway,
		"connection error":            func(c h2.Conn, _ uint32) { c.Reset(0, 0) },
		"INTERNAL_ERROR":              reset(0x2),
		"REFUSED_STREAM":              reset(0x7),
		"CANCEL":                      reset(0x8),
		"ENHANCE_YOUR_CALM":           reset(0xb),
		"client connection lost":      func(h2.Conn, uint32) {},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			base := h2Pool(t)
			if want == "client connection lost" {
				base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 300 * time.Millisecond, PingTimeout: 300 * time.Millisecond}
			}
			r := newRig(base, quick())
			// Without GetBody, net/http leaves every retry to us.
			fetch(r, request(t.Context(), "PUT", h2Server(t, fault), &counted{Reader: strings.NewReader("data")})).want(t, 200)
			wantText(t, r.retries[0].Err, want)
		})
	}
}

func TestHTTP2ProtocolErrorFromThePeerIsResumed(t *testing.T) {
	r := newRig(h2Pool(t), quick())
	fetch(r, get(t, h2Server(t, func(c h2.Conn, stream uint32) {
		c.Send(h2.Headers, h2.EndHeaders, stream, h2.Status(200))
		reset(0x1)(c, stream)
	}))).want(t, 200)
	// If the reset overtakes the headers, net/http retries by itself.
	for _, e := range r.retries {
		wantText(t, e.Err, "PROTOCOL_ERROR")
	}
}

func TestHTTP2PermanentFaultsAreNot(t *testing.T) {
	for want, fault := range map[string]func(h2.Conn, uint32){
		"HTTP_1_1_REQUIRED": reset(0xd),
		"missing status": func(c h2.Conn, stream uint32) {
			c.Send(h2.Headers, h2.EndStream|h2.EndHeaders, stream, []byte{0x0f, 0x27, 1, 'x'})
		},
	} {
		wantText(t, fetch(newRig(h2Pool(t), quick()), get(t, h2Server(t, fault))).err, want)
	}
}

func TestHTTP2ConnectionClosedBeforeUseIsRetried(t *testing.T) {
	firstClosed, closed := context.WithTimeout(t.Context(), 10*time.Second)
	defer closed()
	url := h2Faults(t, 0, nil)
	var dials atomic.Int32
	base := h2Pool(t)
	base.DialContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		if err == nil && dials.Add(1) == 1 {
			err = conn.(*net.TCPConn).CloseRead()
		}
		return closeWatcher{conn, closed}, err
	}
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { <-firstClosed.Done() }})
	r := newRig(base, quick())
	fetch(r, request(ctx, "POST", url, nil)).want(t, 200)
	wantText(t, r.retries[0].Err, "could not be established")
}

// A swallower stops passing on what the client sends once it is told to.
type swallower struct {
	net.Conn
	dead *atomic.Bool
}

func (s swallower) Read(p []byte) (int, error) {
	for {
		if n, err := s.Conn.Read(p); err != nil || !s.dead.Load() {
			return n, err
		}
	}
}

func TestNewClientLeavesASilentlyDeadConnection(t *testing.T) {
	t.Parallel()
	s := serve(t, true, reply(200))
	var dead atomic.Bool
	url := "https://" + rawServer(t, func(n int, conn net.Conn) {
		if n == 1 {
			conn = swallower{conn, &dead}
		}
		relay(conn, s.Listener.Addr().String())
	})
	client := rebound.NewClient(rebound.Policy{AttemptTimeout: time.Second, BaseDelay: 50 * time.Millisecond})
	client.Transport.(*rebound.Transport).Base.(*http.Transport).TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	fetch(client.Transport, get(t, url)).want(t, 200)
	dead.Store(true)
	fetch(client.Transport, get(t, url)).want(t, 200)
}
