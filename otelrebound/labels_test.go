package otelrebound_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/otelrebound"
)

func TestNoSecretIsRecorded(t *testing.T) {
	const secret = "hunter2"
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, reply)
				_ = conn.Close()
			}
		}
	}
	for name, tc := range map[string]struct {
		serve http.HandlerFunc
		base  base
	}{
		"a success":        {serve: raw("HTTP/1.1 200 hunter2\r\nSet-Cookie: hunter2\r\n\r\nhunter2")},
		"a refusal":        {serve: raw("HTTP/1.1 503 hunter2\r\nRetry-After: hunter2\r\n\r\nhunter2")},
		"a broken head":    {serve: raw("HTTP/1.1 200 OK\r\nhunter2\r\n\r\n")},
		"a broken trailer": {serve: raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nhunter2\r\n\r\n")},
		"Base's error":     {base: fail(&url.Error{Op: secret, URL: secret, Err: fmt.Errorf("token %s", secret)})},
		"Base's panic":     {base: func(*http.Request) (*http.Response, error) { panic(secret) }},
	} {
		t.Run(name, func(t *testing.T) {
			server := listen(t, tc.serve)
			retries := &rebound.Transport{Base: server.Client().Transport, Policy: rebound.Policy{
				BaseDelay: time.Millisecond,
				Endpoints: []string{server.URL + "/hunter2", server.URL + "/hunter2/spare"},
				Limiter:   &rebound.Limiter{Key: func(*http.Request) string { return secret }},
			}}
			if tc.base != nil {
				retries.Base = tc.base
			}
			r := instrument(t, retries)
			for _, user := range []*url.Userinfo{nil, url.UserPassword(secret, secret)} {
				req := request(t.Context(), "PURGE", server.URL+"/hunter2/hunter2?hunter2=hunter2#hunter2")
				req.URL.User = user
				req.Header = http.Header{"Authorization": {secret}, "User-Agent": {secret}, "Host": {secret}}
				func() {
					defer func() { _ = recover() }()
					_, _ = fetch(r, req)
				}()
			}

			equal(t, "calls", len(r.spans("rebound")), 2)
			equal(t, "url.full", attr(r.spans("HTTP")[0], "url.full"), server.URL)
			equal(t, "method", attr(r.spans("HTTP")[0], "http.request.method"), "_OTHER")
			all, err := json.Marshal([]any{tracetest.SpanStubsFromReadOnlySpans(r.recorder.Ended()), r.collect()})
			must(t, err)
			if before, _, found := strings.Cut(string(all), secret); found {
				t.Errorf("the secret was recorded after %s", before[max(len(before)-200, 0):])
			}
		})
	}
}

func TestACrawlAddsNoSeriesAfterItsFirstHosts(t *testing.T) {
	r := instrument(t, &rebound.Transport{Base: base(func(req *http.Request) (*http.Response, error) {
		return answer(600 + len(req.Host))(req)
	})}, otelrebound.WithTracerProvider(noop.NewTracerProvider()))
	for i := range 2000 {
		_, err := fetch(r, request(t.Context(), fmt.Sprint("METHOD", i), fmt.Sprintf("https://site%d.test:%d/", i/2, 1000+i)))
		must(t, err)
	}
	all := r.series()
	equal(t, "metrics", len(all), 8)
	for name, series := range all {
		equal(t, "series of "+name, len(series), 101)
	}
	for _, s := range all["rebound.calls"] {
		if address, _ := s.labels.Value("server.address"); address.AsString() == "_OTHER" {
			equal(t, "calls to other hosts", s.total, 1900)
		}
	}
}

func TestAServerHasOneSpelling(t *testing.T) {
	for host, want := range map[string]string{
		"API.test":               "api.test 443",
		"api.test:443":           "api.test 443",
		"api.test:80":            "api.test 80",
		"api.test:99999":         "api.test ",
		"[::1]:8443":             "::1 8443",
		"[::1]":                  "::1 443",
		"":                       "_OTHER ",
		"\xff.test":              "_OTHER ",
		strings.Repeat("a", 256): "_OTHER ",
	} {
		r := instrument(t, &rebound.Transport{Base: answer(200)})
		_, err := fetch(r, &http.Request{URL: &url.URL{Scheme: "https", Host: host}})
		must(t, err)
		for _, span := range r.recorder.Ended() {
			equal(t, span.Name()+" to "+host, attr(span, "server.address")+" "+attr(span, "server.port"), want)
		}
	}
}
