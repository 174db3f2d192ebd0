package transports

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"golang.org/x/net/http2"

	"github.com/rebound/rebound"
)

// serve starts an HTTP/2 server, and returns the client's TLS settings for it.
func serve(t *testing.T, h http.HandlerFunc) (*httptest.Server, *tls.Config) {
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s, &tls.Config{RootCAs: s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
}

// send returns how many retries a request had, and its error.
func send(t *testing.T, base http.RoundTripper, method, url string) (retries int, err error) {
	tr := &rebound.Transport{Base: base, Policy: rebound.Policy{BaseDelay: time.Millisecond, OnRetry: func(rebound.Event) { retries++ }}}
	defer tr.CloseIdleConnections()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("order"))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := tr.RoundTrip(req)
	if err == nil {
		err = resp.Body.Close()
	}
	return retries, err
}

func TestXNetStreamResetIsRetried(t *testing.T) {
	for name, base := range map[string]func(*tls.Config) http.RoundTripper{
		"Transport": func(c *tls.Config) http.RoundTripper { return &http2.Transport{TLSClientConfig: c} }, //nolint:staticcheck // deprecated, and still in use
		"ConfigureTransports": func(c *tls.Config) http.RoundTripper {
			pool := &http.Transport{TLSClientConfig: c}
			if _, err := http2.ConfigureTransports(pool); err != nil { //nolint:staticcheck // likewise
				t.Fatal(err)
			}
			return pool
		},
	} {
		var count atomic.Int32
		s, config := serve(t, func(http.ResponseWriter, *http.Request) {
			if count.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		})
		if retries, err := send(t, base(config), http.MethodPut, s.URL); retries != 1 || err != nil {
			t.Errorf("%s: %d retries, then %v", name, retries, err)
		}
	}
}

// A bare ClientConn never calls GotConn.
func TestPostOverABareClientConnIsAppliedOnce(t *testing.T) {
	var applied atomic.Int32
	var s *httptest.Server
	s, config := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		applied.Add(1)
		go s.CloseClientConnections()
		<-r.Context().Done()
	})
	config.NextProtos = []string{"h2"}
	base := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	base.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{"h2": func(_ string, conn *tls.Conn) http.RoundTripper {
		cc, err := new(http2.Transport).NewClientConn(conn) //nolint:staticcheck // deprecated, and still in use
		if err != nil {
			t.Error(err)
		}
		return cc
	}}
	_, err := send(t, base, http.MethodPost, s.URL)
	var e *rebound.Error
	if !errors.As(err, &e) || e.Reason != rebound.ReasonUnsafe || applied.Load() != 1 {
		t.Errorf("applied %d times, then %v", applied.Load(), err)
	}
}

func TestHTTP3(t *testing.T) {
	certs, config := serve(t, nil)
	var code atomic.Uint64
	server := &http3.Server{TLSConfig: http3.ConfigureTLSConfig(certs.TLS), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if code := code.Swap(0); code != 0 {
			stream := w.(http3.HTTPStreamer).HTTPStream()
			stream.CancelWrite(quic.StreamErrorCode(code))
		}
	})}
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() { _ = server.Serve(conn) }()
	defer server.Close()
	url := "https://" + conn.LocalAddr().String()

	untrusting := new(http3.Transport)
	defer untrusting.Close()
	if retries, err := send(t, untrusting, http.MethodPut, url); retries != 0 || err == nil {
		t.Errorf("a bad certificate: %d retries, then %v", retries, err)
	}
	for reset, passes := range map[http3.ErrCode]bool{
		http3.ErrCodeNoError: true, http3.ErrCodeInternalError: true, http3.ErrCodeExcessiveLoad: true,
		http3.ErrCodeRequestRejected: true, http3.ErrCodeRequestCanceled: true,
		http3.ErrCodeVersionFallback: false, http3.ErrCodeMessageError: false,
	} {
		base := &http3.Transport{TLSClientConfig: config}
		code.Store(uint64(reset))
		if retries, err := send(t, base, http.MethodPut, url); (err == nil) != passes || !passes && retries > 0 {
			t.Errorf("%v: %d retries, then %v", reset, retries, err)
		}
		base.Close()
	}
}
