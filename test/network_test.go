package test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

const rawOK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"

func readRequest(conn net.Conn) {
	if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.Copy(io.Discard, req.Body)
	}
}

// rawReplies answers each connection with the next text, repeating the last.
func rawReplies(t *testing.T, texts ...string) string {
	return "http://" + rawServer(t, func(n int, conn net.Conn) {
		readRequest(conn)
		_, _ = io.WriteString(conn, texts[min(n, len(texts))-1])
	})
}

func relay(conn net.Conn, addr string) {
	far, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, conn)
	}()
	_, _ = io.Copy(conn, far)
}

func post(t *testing.T, url string) *http.Request {
	return request(t.Context(), http.MethodPost, url, strings.NewReader("order"))
}

// closedPort returns an address that refuses connections. Nobody else can listen
// on it, because it is the near end of a connection.
func closedPort(t *testing.T) string {
	conn, err := net.Dial("tcp", rawServer(t, func(_ int, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
	equal(t, "dialling", err, nil)
	_ = conn.(*net.TCPConn).SetLinger(0)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func TestPostReachesAServerThatComesUpLater(t *testing.T) {
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // t.TempDir's path can be too long for a socket
	equal(t, "making a folder", err, nil)
	defer os.RemoveAll(dir)
	for network, addr := range map[string]string{"tcp": closedPort(t), "unix": filepath.Join(dir, "s")} {
		var count atomic.Int32
		server := &http.Server{Handler: inTurn(&count, reply(200))}
		defer server.Close()
		base := pool(t)
		base.DialContext = func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, addr) }
		p := quick()
		p.OnRetry = func(rebound.Event) {
			if network == "tcp" {
				addr = "127.0.0.1:0" // another process could take the old port before we do
			}
			ln, err := net.Listen(network, addr)
			equal(t, "listening", err, nil)
			addr = ln.Addr().String()
			go func() { _ = server.Serve(ln) }()
		}
		fetch(&rebound.Transport{Base: base, Policy: p}, post(t, mockURL)).want(t, 200)
		equal(t, "requests", count.Load(), 1)
	}
}

func TestPostThatMayHaveRunIsSentOnce(t *testing.T) {
	for name, then := range map[string]http.HandlerFunc{"answers too late": neverReply, "drops the connection": abort} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				var count atomic.Int32
				s := serve(inTurn(&count, reply(200), then))
				fetch(s.Client().Transport, get(t, s.URL)).want(t, 200) // a warm connection, which net/http resends on most readily
				p := quick()
				p.AttemptTimeout = 500 * time.Millisecond
				wantError(t, fetch(newRig(s.Client().Transport, p), post(t, s.URL)).err, rebound.ReasonUnsafe, 1)
				s.Close()
				equal(t, "requests", count.Load(), 2)
			})
		})
	}
}

func TestResponseCutAtAnyByteIsRetried(t *testing.T) {
	t.Parallel()
	const whole = "HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n" +
		"2\r\nok\r\n3\r\nay!\r\n0\r\nSum: 5\r\n\r\n"
	for cut := range len(whole) {
		r := newRig(pool(t), quick())
		if got := fetch(r, get(t, rawReplies(t, whole[:cut], whole))); got.body != "okay!" || got.err != nil || len(r.retries) != 1 {
			t.Errorf("cut after %q: got %q, %v after %d retries", whole[:cut], got.body, got.err, len(r.retries))
		}
	}
}

func TestResetIsRetried(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 8 << 20} {
		addr := rawServer(t, func(n int, conn net.Conn) {
			if n == 1 {
				_, _ = conn.Read(make([]byte, 100))
				_ = conn.(*net.TCPConn).SetLinger(0)
				return
			}
			readRequest(conn)
			_, _ = io.WriteString(conn, rawOK)
		})
		req := request(t.Context(), "PUT", "http://"+addr, bytes.NewReader(make([]byte, size)))
		fetch(newRig(pool(t), quick()), req).wantBody(t, "ok")
	}
}

func TestUploadCutOverTLSIsRetried(t *testing.T) {
	t.Parallel()
	s := httptest.NewTLSServer(inTurn(new(atomic.Int32), func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, 1<<20)
		abort(w, r)
	}, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer s.Close()
	req := request(t.Context(), "PUT", s.URL, bytes.NewReader(make([]byte, 8<<20)))
	fetch(newRig(s.Client().Transport, quick()), req).want(t, 200)
}

// HTTP/2 closes the body when it finds its connection closing. Then it either
// hands the request back to net/http, or sends it on another.
func TestBodyClosedWithAnUnusedConnectionIsRetried(t *testing.T) {
	s := serve(t, false, echo)
	for want, then := range map[string]step{"cannot rewind body": fail(http.ErrSkipAltProtocol), "after its attempt ended": echoStep} {
		base := pool(t)
		base.RegisterProtocol("http", play(func(req *http.Request) (*http.Response, error) {
			req.Body.Close()
			return then(req)
		}, fail(http.ErrSkipAltProtocol)))
		r := newRig(base, quick())
		fetch(r, request(t.Context(), "PUT", s.URL, &counted{Reader: strings.NewReader("data")})).wantBody(t, "-1 [chunked] map[]data")
		wantText(t, r.retries[0].Err, want)
	}
}

// A closeWatcher tells when net/http has closed a connection.
type closeWatcher struct {
	net.Conn
	closed context.CancelFunc
}

func (c closeWatcher) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func TestIdleCloseIsRetried(t *testing.T) {
	t.Parallel()
	addr := rawServer(t, func(n int, conn net.Conn) {
		if n > 1 {
			readRequest(conn)
			_, _ = io.WriteString(conn, rawOK)
		}
	})
	firstClosed, closed := context.WithTimeout(t.Context(), 10*time.Second)
	defer closed()
	base := pool(t)
	base.DialContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		return closeWatcher{conn, closed}, err
	}
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { <-firstClosed.Done() }})
	r := newRig(base, quick())
	fetch(r, request(ctx, "GET", "http://"+addr, nil)).wantBody(t, "ok")
	wantText(t, r.retries[0].Err, "server closed idle connection")
}

func TestFailedHandshakeIsRetriedForAnyMethod(t *testing.T) {
	t.Parallel()
	s := serve(t, true, reply(200))
	for want, first := range map[string]func(net.Conn){
		"EOF":               func(conn net.Conn) { _, _ = conn.Read(make([]byte, 64<<10)) },
		"handshake timeout": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
		"tls: internal error": func(conn net.Conn) {
			_ = tls.Server(conn, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return nil, errors.New("not loaded yet")
			}}).Handshake()
		},
	} {
		addr := rawServer(t, func(n int, conn net.Conn) {
			if n == 1 {
				first(conn)
			} else {
				relay(conn, s.Listener.Addr().String())
			}
		})
		base := s.Client().Transport.(*http.Transport).Clone()
		if want == "handshake timeout" {
			base.TLSHandshakeTimeout = 500 * time.Millisecond
		}
		r := newRig(base, quick())
		fetch(r, post(t, "https://"+addr)).want(t, 200)
		wantText(t, r.retries[0].Err, want)
	}
}

func TestPermanentFaultGetsOneAttempt(t *testing.T) {
	t.Parallel()
	plain, secure := serve(t, false, reply(200)), serve(t, true, reply(200))
	for want, req := range map[string]*http.Request{
		"x509":                        get(t, secure.URL),
		"HTTP response to HTTPS":      get(t, strings.Replace(plain.URL, "http", "https", 1)),
		"unsupported protocol scheme": get(t, "ftp://127.0.0.1/"),
		"invalid port":                get(t, "http://127.0.0.1:99999/"),
		"invalid header":              get(t, plain.URL, "X-Name", "a\nb"),
		"malformed HTTP response":     get(t, rawReplies(t, "SSH-2.0-OpenSSH\r\n")),
		"malformed HTTP status code":  get(t, rawReplies(t, "HTTP/1.1 OK\r\n\r\n")),
		"malformed MIME header":       get(t, rawReplies(t, "HTTP/1.1 200 OK\r\nnot a header\r\n\r\n")),
	} {
		r := newRig(pool(t), quick())
		wantText(t, fetch(step((&http.Client{Transport: r}).Do), req).err, want)
		equal(t, want+": hooks called", len(r.retries)+len(r.giveUps), 0)
	}
}

// dnsServer answers every A query with 127.0.0.1 once it is up. Until then it
// answers with rcode, or not at all if that is zero.
func dnsServer(t *testing.T, rcode byte, up *atomic.Bool) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	equal(t, "listening", err, nil)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buf := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			end := 12 + bytes.IndexByte(buf[12:n], 0) + 5 // of the question
			msg := append([]byte{buf[0], buf[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, buf[12:end]...)
			switch {
			case up.Load():
				msg[7] = 1
				msg = append(msg, 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
			case rcode == 0:
				continue
			default:
				msg[3] |= rcode
			}
			_, _ = conn.WriteTo(msg, from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", conn.LocalAddr().String())
	}}
}

func TestDNSFailureIsRetriedForAnyMethod(t *testing.T) {
	for want, rcode := range map[string]byte{"timeout": 0, "server misbehaving": 2, "no such host": 3} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var up atomic.Bool
			dialer := &net.Dialer{Resolver: dnsServer(t, rcode, &up), Timeout: 500 * time.Millisecond}
			base := pool(t)
			base.DialContext = func(ctx context.Context, _, addr string) (net.Conn, error) {
				defer up.Store(true)
				return dialer.DialContext(ctx, "tcp4", addr)
			}
			r := newRig(base, quick())
			fetch(r, post(t, strings.Replace(serve(t, false, reply(200)).URL, "127.0.0.1", "service.test.", 1))).want(t, 200)
			wantText(t, r.retries[0].Err, want)
		})
	}
}

func TestProxyRefusingConnect(t *testing.T) {
	t.Parallel()
	s := serve(t, true, reply(200))
	for _, c := range []struct {
		status            string
		plain, withStatus bool // retried over any pool; over NewClient's
	}{
		{"502 Bad Gateway", true, true},
		{"503 Service Temporarily Unavailable", true, true},
		{"504 Gateway Time-out", true, true},
		{"503 Come Back Later", false, true},
		{"407 Proxy Authentication Required", false, false},
	} {
		for base, want := range map[*http.Transport]bool{
			pool(t): c.plain,
			rebound.NewClient(quick()).Transport.(*rebound.Transport).Base.(*http.Transport): c.withStatus,
		} {
			proxy := rawServer(t, func(n int, conn net.Conn) {
				readRequest(conn)
				if n == 1 {
					fmt.Fprintf(conn, "HTTP/1.1 %s\r\nRetry-After: 0.02\r\nContent-Length: 0\r\n\r\n", c.status)
					return
				}
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
				relay(conn, s.Listener.Addr().String())
			})
			base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy})
			base.TLSClientConfig, base.ForceAttemptHTTP2 = s.Client().Transport.(*http.Transport).TLSClientConfig.Clone(), true
			r := newRig(base, quick())
			equal(t, c.status+" is retried", fetch(r, post(t, s.URL)).status == 200, want)
			if want && base.OnProxyConnectResponse != nil {
				between(t, "the hinted wait", r.retries[0].Wait, 20*time.Millisecond, 21*time.Millisecond)
			}
		}
	}
}

func TestProxyThatIsDownIsRetried(t *testing.T) {
	proxy := closedPort(t)
	base := pool(t)
	base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy})
	wantError(t, fetch(newRig(base, quick()), post(t, mockURL)).err, rebound.ReasonAttempts, 5)
}

func TestFailedResponsesShareOneConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		var count atomic.Int32
		s := serve(inTurn(&count, reply(429), reply(429), reply(503), reply(200)))
		base := s.Client().Transport.(*http.Transport)
		base.MaxConnsPerHost = 1
		var dials atomic.Int32
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{ConnectStart: func(string, string) { dials.Add(1) }})
		fetch(newRig(base, rebound.Policy{BaseDelay: 100 * time.Millisecond, Multiplier: 1}), request(ctx, "POST", s.URL, nil)).want(t, 200)
		equal(t, "connections", dials.Load(), 1)
	})
}

func TestBadErrorPageDoesNotHoldUpTheRetry(t *testing.T) {
	for name, page := range map[string]func(context.Context) io.Reader{
		"endless": func(context.Context) io.Reader { return endless },
		"stalled": stalled,
	} {
		bubble(t, name, func(t *testing.T) {
			var read atomic.Int64
			body := new(counted)
			r := newRig(play(func(req *http.Request) (*http.Response, error) {
				body.Reader = readerFunc(func(p []byte) (int, error) {
					n, err := page(req.Context()).Read(p)
					read.Add(int64(n))
					return n, err
				})
				return response(503, body), nil
			}, answer(200)), rebound.Policy{Jitter: noJitter})
			equal(t, "time", fetch(r, get(t, mockURL)).want(t, 200).took, time.Second)
			between(t, "bytes read", read.Load(), 0, 64<<10+1)
			equal(t, "closes", body.closes.Load(), 1)
		})
		t.Run(name+" on a socket", func(t *testing.T) {
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				s := serve(inTurn(new(atomic.Int32), func(w http.ResponseWriter, r *http.Request) {
					w.WriteHeader(http.StatusServiceUnavailable)
					w.(http.Flusher).Flush()
					_, _ = io.Copy(w, page(r.Context()))
				}, reply(200)))
				s.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
				fetch(newRig(s.Client().Transport, quick()), get(t, s.URL)).want(t, 200)
			})
		})
	}
}

func TestBodysOwnErrorIsNotRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(neverReply)
		for _, own := range []error{io.ErrUnexpectedEOF, errReset, os.ErrClosed} {
			body := io.MultiReader(strings.NewReader("start"), readerFunc(func([]byte) (int, error) { return 0, own }))
			r := newRig(s.Client().Transport, quick())
			wantIs(t, fetch(r, request(t.Context(), "PUT", s.URL, body)).err, own)
			equal(t, "hooks called", len(r.retries)+len(r.giveUps), 0)
		}
	})
}
