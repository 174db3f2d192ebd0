package otelrebound_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

const knownMethods = "OTEL_INSTRUMENTATION_HTTP_KNOWN_METHODS"

func TestMethods(t *testing.T) {
	for name, tc := range map[string]struct{ env, sent, method, original string }{
		"QUERY is known":             {sent: "QUERY", method: "QUERY"},
		"none is GET":                {method: "GET"},
		"an unknown one is kept":     {sent: "PURGE", method: "_OTHER", original: "PURGE"},
		"case matters":               {sent: "get", method: "_OTHER", original: "get"},
		"a long one is cut":          {sent: strings.Repeat("A", 1000), method: "_OTHER", original: strings.Repeat("A", 64)},
		"a broken one is made UTF-8": {sent: "A\xff", method: "_OTHER", original: "A\uFFFD"},
		"the variable adds":          {env: "GET, PURGE", sent: "PURGE", method: "PURGE"},
		"the variable removes":       {env: "PURGE", sent: "GET", method: "_OTHER", original: "GET"},
		"the variable's case stays":  {env: "get", sent: "get", method: "get"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(knownMethods, tc.env)
			r := instrument(t, &rebound.Transport{Base: answer(200)})
			_, err := fetch(r, &http.Request{Method: tc.sent, URL: &url.URL{Scheme: "https", Host: "api.test"}})
			must(t, err)

			var names []string
			for _, span := range r.recorder.Ended() {
				names = append(names, span.Name())
				equal(t, span.Name()+": method", attr(span, "http.request.method"), tc.method)
				equal(t, span.Name()+": original", attr(span, "http.request.method_original"), tc.original)
			}
			suffix := strings.TrimSuffix(" "+tc.method, " _OTHER")
			sameLines(t, "spans", names, []string{"HTTP" + suffix, "rebound" + suffix})

			labels := r.series()["rebound.calls"][0].labels
			method, _ := labels.Value("http.request.method")
			equal(t, "label", method.AsString(), tc.method)
			equal(t, "the original is a label", labels.HasValue("http.request.method_original"), false)
		})
	}
}

func TestTheDefaultPortIsRecorded(t *testing.T) {
	for target, port := range map[string]string{"http://api.test": "80", "https://api.test": "443"} {
		r := instrument(t, &rebound.Transport{Base: answer(200)})
		r.get(target)
		equal(t, "the call's port", attr(r.spans("rebound GET")[0], "server.port"), port)
		equal(t, "the attempt's port", attr(r.spans("HTTP GET")[0], "server.port"), port)
		equal(t, "its URL", attr(r.spans("HTTP GET")[0], "url.full"), target)
		for name, all := range r.series() {
			label, _ := all[0].labels.Value("server.port")
			equal(t, "the port of "+name, label.String(), port)
		}
	}
}

func TestResendsAreCountedAcrossRedirects(t *testing.T) {
	r := instrument(t, &rebound.Transport{Policy: rebound.Policy{BaseDelay: time.Millisecond}, Base: script(
		answer(503), answer(302, "Location", "/second"),
		answer(307, "Location", "https://other.test/third"),
		answer(503), answer(200))})
	client := &http.Client{Transport: r, Timeout: time.Minute}
	req := request(t.Context(), http.MethodGet, api)
	for range 2 { // the second starts anew
		resp, err := client.Do(req)
		must(t, err)
		must(t, resp.Body.Close())
	}
	r.wantSpans("HTTP GET",
		"Error attempt=1 status_code=503 type=503",
		"Unset attempt=2 resend_count=1 status_code=302",
		"Unset attempt=1 resend_count=2 status_code=307",
		"Error attempt=1 resend_count=3 status_code=503 type=503",
		"Unset attempt=2 resend_count=4 status_code=200",
		"Unset attempt=1 status_code=200")
}
