package fetch

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// A slowServer takes the place of the network, and answers all requests alike.
type slowServer struct {
	takes      time.Duration
	status     int
	retryAfter string

	asked []time.Time
}

func (s *slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.asked = append(s.asked, time.Now())
	if sleep(req.Context(), s.takes); req.Context().Err() != nil {
		return nil, req.Context().Err()
	}
	header := http.Header{"Location": {"/"}, "Retry-After": {s.retryAfter}}
	return &http.Response{StatusCode: s.status, Header: header, Body: http.NoBody, Request: req}, nil
}

func TestWhenRequestsGo(t *testing.T) {
	const second = time.Second
	for _, c := range []struct {
		flags  string
		server slowServer
		asked  string
		code   int
		says   string
	}{
		{"-m 60 -d x", slowServer{takes: 33 * second, status: 200}, "[0s]", 0, ""},
		{"-m 60 --attempts 1", slowServer{takes: 33 * second, status: 200}, "[0s]", 0, ""},
		{"-m 99 --attempts 2 --jitter none", slowServer{takes: 33 * second, status: 200}, "[0s 31s]", 75, "--attempt-timeout of 30s"},
		{"-m 60 -d x --attempt-timeout 5", slowServer{takes: 33 * second, status: 200}, "[0s]", 3, "--attempt-timeout of 5s"},

		{"--retry 3 --retry-delay 100", slowServer{status: 500}, "[0s 1m40s 3m20s 5m0s]", 75, "raise --retry to"},
		{"--retry 2 --retry-delay 9 --retry-delay 0 --jitter none", slowServer{status: 408}, "[0s 1s 3s]", 75, ""},
		{"--retry 1 --retry-delay 1", slowServer{status: 429, retryAfter: "7"}, "[0s 7s]", 75, ""},
		{"--retry 9 --retry-delay 2 --retry-max-time 3", slowServer{status: 503}, "[0s 2s 4s]", 75, "raise --retry-max-time"},
		{"--retry 9 --retry-delay 2 --retry-max-time 3 -d x", slowServer{status: 503}, "[0s 2s 4s]", 75, "raise --retry-max-time"},
		{"--retry 9 --retry-max-time 3", slowServer{status: 503, retryAfter: "4"}, "[0s]", 75, "raise --retry-max-time"},
		{"--retry 9 --retry-max-time 3", slowServer{takes: 20 * second, status: 200}, "[0s]", 0, ""},
		{"--retry 9 --retry-max-time 3", slowServer{takes: time.Hour}, "[0s]", 75, "raise --retry-max-time"},
		{"--attempts none --retry-delay 100 --retry-max-time 250", slowServer{status: 503}, "[0s 1m40s 3m20s 5m0s]", 75, ""},

		{"--retry 2 --retry-delay 10 -m 5", slowServer{status: 503}, "[0s 10s 20s]", 75, "raise --retry to"},
		{"--retry 2 --retry-delay 10 -m 5", slowServer{takes: time.Hour}, "[0s 15s 30s]", 75, "-m of 5s exceeded; gave up on attempt 3"},
		{"--retry 3 --retry-delay 1 -m 119", slowServer{takes: time.Hour}, "[0s 2m0s 4m0s 6m0s]", 75, "raise --retry to"},
		{"--retry 9 --retry-delay 1 -m 5 --retry-max-time 8", slowServer{takes: time.Hour}, "[0s 6s]", 75, "raise --retry-max-time"},
		{"--retry 2 -m 60", slowServer{takes: 33 * second, status: 200}, "[0s]", 0, ""},
		{"--retry 2 -m 5 -d x", slowServer{takes: time.Hour}, "[0s]", 3, "-m of 5s exceeded"},
		{"--retry 1 --retry-delay 1 -m 60 --attempt-timeout 5", slowServer{takes: time.Hour}, "[0s 6s]", 75, "--attempt-timeout of 5s"},
		{"--retry 2 -m 5", slowServer{status: 503, retryAfter: "86400"}, "[0s]", 75, "raise --budget"},

		{"-L --budget 3.5", slowServer{status: 303, retryAfter: "1"}, "[0s 1s 2s 3s]", 75, "raise --budget"},
		{"-L", slowServer{status: 303, retryAfter: "50"}, "[0s 50s 1m40s]", 75, "raise --budget"},
		{"-L", slowServer{status: 302, retryAfter: "31536000"}, "[0s]", 75, "raise --budget"},

		{"--budget 4 --attempts 2 --schedule 3 --jitter none --mirror mirror.invalid", slowServer{status: 503}, "[0s 3s 3s]", 75, "raise --budget"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, out := time.Now(), new(console.Console)
				o, err := parseOptions(out, strings.Fields(c.flags+" -so /dev/null origin.invalid"))
				if err != nil {
					t.Fatal(err)
				}
				f := newFetch(o, out)
				if err := cmp.Or(f.prepare(), f.begin()); err != nil {
					t.Fatal(err)
				}
				f.transport.Base = timedBase{&c.server, f.attemptTime}

				code, text := 0, ""
				if err := f.trySources(t.Context()); err != nil {
					code, text = exit.Code(err), err.Error()
				}
				var asked []time.Duration
				for _, at := range c.server.asked {
					asked = append(asked, at.Sub(start))
				}
				if fmt.Sprint(asked) != c.asked || code != c.code || !strings.Contains(text, c.says) {
					t.Errorf("asked at %v and exits %d: %s\nwant %s and %d: %s", asked, code, text, c.asked, c.code, c.says)
				}
			})
		})
	}
}
