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

func TestAWriteWhoseStreamIsResetGoesOnce(t *testing.T) {
	t.Parallel()
	const headers, reset, settings, protocolError = 1, 3, 4, 1
	var sends atomic.Int32
	s := newServer(t)
	s.EnableHTTP2 = true
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, err := io.CopyN(io.Discard, conn, 24) // the client's preface
		_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
		for frame := make([]byte, 9); err == nil; {
			if _, err = io.ReadFull(conn, frame); err == nil {
				_, err = io.CopyN(io.Discard, conn, int64(frame[0])<<16|int64(frame[1])<<8|int64(frame[2]))
			}
			if err == nil && frame[3] == headers {
				sends.Add(1)
				_, _ = conn.Write(slices.Concat([]byte{0, 0, 4, reset, 0}, frame[5:], []byte{0, 0, 0, protocolError}))
			}
		}
	}}
	s.StartTLS()
	get(t, "-k", "-X", "POST", s.URL).exits(3).says("PROTOCOL_ERROR", "may have been applied").neverSays("GetBody")
	equal(t, "sends", sends.Load(), 1)
}
