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
