package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// ownBase returns NewClient's own Base, to be set up before its first use.
func ownBase(t *testing.T, client *http.Client) *http.Transport {
	t.Cleanup(client.CloseIdleConnections)
	return client.Transport.(*rebound.Transport).Base.(*http.Transport)
}

func TestNewClientSendsAPostWithoutABodyOnce(t *testing.T) {
	for name, c := range map[string]struct {
		fault     func(h2Conn, uint32)
		sends     int32
		succeeded bool
	}{
		"PROTOCOL_ERROR":                         {reset(0x1), 1, false},
		"REFUSED_STREAM on a closing connection": {refuseWhileClosing, 1, false},
		"GOAWAY":                                 {goAway, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			client := rebound.NewClient(rebound.Policy{MaxAttempts: 1})
			ownBase(t, client).Protocols = h2Pool(t).Protocols
			url, sends := counting(t, 2, c.fault)
			resp, err := client.Post(url, "", nil)
			if err == nil {
				resp.Body.Close()
			} else {
				equal(t, "MaybeApplied", asError(t, err, rebound.ReasonUnsafe, 1).MaybeApplied, true)
			}
			equal(t, "success", err == nil, c.succeeded)
			equal(t, "sends that met the fault", sends.Load(), c.sends)
		})
	}
}

func tlsH2Server(t *testing.T, h http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func TestPostWithoutABodyArrivesWithoutOne(t *testing.T) {
	s := tlsH2Server(t, func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Proto, " ", req.Header["Content-Length"])
	})
	req := request(t.Context(), "POST", s.URL, nil)
	resp, err := (&rebound.Transport{Base: s.Client().Transport}).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	saw, _ := io.ReadAll(resp.Body)
	equal(t, "what the server saw", string(saw), "HTTP/2.0 [0]")
	equal(t, "the caller's request has a body", req.Body != nil, false)
}

func TestPostWithoutABodyCanBeCancelled(t *testing.T) {
	for _, how := range []string{"by its context", "by Request.Cancel"} {
		t.Run(how, func(t *testing.T) {
			var stops sync.Map
			s := tlsH2Server(t, func(_ http.ResponseWriter, req *http.Request) {
				stop, _ := stops.Load(req.URL.Path)
				stop.(func())()
				<-req.Context().Done()
			})
			for i := range 50 {
				ctx, cancel := context.WithCancel(t.Context())
				req, stop := request(ctx, "POST", fmt.Sprint(s.URL, "/", i), nil), func() { cancel() }
				if how == "by Request.Cancel" {
					legacy := make(chan struct{})
					req.Cancel, stop = legacy, sync.OnceFunc(func() { close(legacy) }) //nolint:staticcheck // http.Client still sets it
				}
				stops.Store(req.URL.Path, stop)
				early := time.AfterFunc(time.Duration(i)*100*time.Microsecond, stop)
				base := s.Client().Transport.(*http.Transport).Clone() // a new connection takes another path in net/http
				_, done := outcome(base, rebound.Policy{}, req)
				equal(t, "reason", done.Reason, rebound.ReasonCanceled)
				early.Stop()
				cancel()
				base.CloseIdleConnections()
			}
		})
	}
}
