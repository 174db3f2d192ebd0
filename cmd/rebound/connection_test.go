package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rebound/rebound/test/h2"
)

func TestAHandshakeThatNeverEndsIsRetried(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	get(t, "--connect-timeout", "0.1", "--retry", "1", "-d", "x", "https://"+mute.Addr().String()).
		exits(75).says("--connect-timeout of 100ms exceeded", "gave up on attempt 2")
}

func TestAnIPVersionRulesOutTheOther(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	get(t, "-6", s.URL).exits(1)
	s.got(t, 0)
}

func TestAMirrorGetsNoClientCertificate(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(404, ""), answer(200, ""))
	s.EnableHTTP2, s.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert}
	s.StartTLS()
	get(t, "-k", "--cert", "me.pem", s.URL, "--mirror", s.URL+"/copy").file("me.pem", identity(t, s.TLS.Certificates[0])).exits(0)
	equal(t, "certificates at the mirror", len(s.got(t, 2).TLS.PeerCertificates), 0)
	equal(t, "certificates at the URL", len(s.requests()[0].TLS.PeerCertificates), 1)
}

func identity(t *testing.T, cert tls.Certificate) string {
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

// rawServer answers one request with 204, and keeps its head as it came. A
// server of net/http would change some heads, and refuse others.
func rawServer(t *testing.T) (url string, head *syncBuffer) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	head = new(syncBuffer)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for lines := bufio.NewScanner(io.TeeReader(conn, head)); lines.Scan() && lines.Text() != ""; {
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	}()
	return "http://" + listener.Addr().String(), head
}

func TestHeaderNamesGoAsTyped(t *testing.T) {
	t.Parallel()
	url, head := rawServer(t)
	get(t, "-H", "SOAPAction: x", "-H", "accept: a/b", "-H", "user-agent: me", url).exits(0)
	contains(t, head.String(), "\r\nSOAPAction: x\r\n", "\r\naccept: a/b\r\n")
	for _, name := range []string{"accept:", "user-agent:"} {
		equal(t, name, strings.Count(strings.ToLower(head.String()), name), 1)
	}
}

func TestAStrayPercentSignIsSentAsItIs(t *testing.T) {
	t.Parallel()
	url, head := rawServer(t)
	get(t, "-L", serve(t, redirect(302, url+"/a%2Fb/100%.txt?c=5%")).URL).exits(0)
	contains(t, head.String(), "GET /a%2Fb/100%.txt?c=5% HTTP/1.1\r\n")

	proxy, head := rawServer(t)
	get(t, "-x", proxy, refused+"/100%.txt").exits(0)
	contains(t, head.String(), "GET "+refused+"/100%.txt HTTP/1.1\r\n")
}

// serveH2 lets fault deal with each request, and counts them.
func serveH2(t *testing.T, fault func(c h2.Conn, stream uint32)) (url string, sends *atomic.Int32) {
	s, sends := newServer(t), new(atomic.Int32)
	s.EnableHTTP2 = true
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		c := h2.Conn{Conn: conn}
		c.Serve(h2.Headers, func(stream uint32, _ []byte) {
			sends.Add(1)
			fault(c, stream)
		})
	}}
	s.StartTLS()
	return s.URL, sends
}

func TestAWriteWhoseStreamIsResetGoesOnce(t *testing.T) {
	t.Parallel()
	url, sends := serveH2(t, func(c h2.Conn, stream uint32) { c.Reset(stream, 0x1) })
	get(t, "-k", "-X", "POST", url).exits(3).says("PROTOCOL_ERROR", "may have been applied").neverSays("GetBody")
	equal(t, "sends", sends.Load(), 1)
}

func TestAResetIsToldFromAGoAwayWhereverAWriteConnects(t *testing.T) {
	t.Parallel()
	for _, body := range [][]string{{"-X", "POST"}, {"-d", "order"}} {
		for _, pin := range [][]string{nil, {"--resolve", "app.test:443:127.0.0.1"}} {
			args := slices.Concat([]string{"-k"}, body, pin)
			url, sends := serveH2(t, h2.Conn.RefuseWhileClosing)
			get(t, append(args, url)...).exits(3).says("may have been applied")
			equal(t, "sends after a reset", sends.Load(), 1)

			var left atomic.Bool
			url, _ = serveH2(t, func(c h2.Conn, stream uint32) {
				if left.Swap(true) {
					c.Answer(stream, 204)
				} else {
					c.GoAway(0, 0)
				}
			})
			get(t, append(args, url)...).exits(0)
		}
	}
}
