package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func post(t *testing.T, p pace, url string) error {
	t.Helper()
	return testWorker(t, p).sender.post(t.Context(), testDelivery(t, url))
}

func outcome(err error) string {
	switch {
	case err == nil:
		return "delivered"
	case errors.As(err, new(*transientError)):
		return "transient"
	}
	return "permanent"
}

func TestEachStatusGetsOneRequestAndAVerdict(t *testing.T) {
	for want, statuses := range map[string][]int{
		"delivered": {200, 202, 204},
		"transient": {408, 409, 421, 423, 424, 425, 429, 500, 502, 503, 504, 507, 520, 521, 522, 523, 524, 525, 526, 527, 528, 529, 530, 599},
		"permanent": {301, 302, 307, 400, 401, 403, 404, 410, 422, 501},
	} {
		for _, status := range statuses {
			e := newEndpoint(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			})
			got := outcome(post(t, fastPace(), e.url))
			if n := len(e.arrivals()); got != want || n != 1 {
				t.Errorf("status %d: %s after %d requests, want %s after 1", status, got, n, want)
			}
		}
	}
}

func TestFailuresWithoutAnAnswer(t *testing.T) {
	cut := newEndpoint(t, func(int, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	echo := newEndpoint(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s\x1b[2J%s HTTP/1.1\r\n\r\n", r.RequestURI, strings.Repeat("x", 5000))
	})
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	for _, c := range []struct{ name, url, want, mention string }{
		{"cut connection", cut.url, "transient", "EOF"},
		{"echo of the request", echo.url, "permanent", "malformed"},
		{"bad certificate", untrusted.URL + "/hunter2", "permanent", "certificate"},
	} {
		err := post(t, fastPace(), c.url)
		if got := outcome(err); got != c.want {
			t.Fatalf("%s: %s (%v), want %s", c.name, got, err, c.want)
		}
		text := err.Error()
		if !strings.Contains(text, c.mention) || strings.Contains(text, "hunter2") || strings.Contains(text, "\x1b") || len(text) > 300 {
			t.Errorf("%s: error %q should mention %q and be safe to show", c.name, text, c.mention)
		}
	}
}

func TestSilentReceiverIsTransient(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	p := fastPace()
	p.policy.Budget = 50 * time.Millisecond
	if err := post(t, p, silent.URL); outcome(err) != "transient" {
		t.Errorf("got %v, want a transient error", err)
	}
}

func TestAcceptedEvenIfTheAnswerNeverEnds(t *testing.T) {
	t.Parallel()
	e := newEndpoint(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	check(t, post(t, fastPace(), e.url))
}

func TestUserinfoBecomesBasicAuth(t *testing.T) {
	e := newEndpoint(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "shop" || password != "p@ss" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	check(t, post(t, fastPace(), strings.Replace(e.url, "://", "://shop:p%40ss@", 1)))
}

func TestInvalidPolicyIsRefusedBeforeAnyTry(t *testing.T) {
	policy := realPace().policy
	policy.Budget = 30
	if _, err := newSender(testSecret, policy); err == nil || !strings.Contains(err.Error(), "Budget") {
		t.Errorf("got %v, want an error that names Budget", err)
	}
}

func TestKeyNeeds24Bytes(t *testing.T) {
	for size, want := range map[int]bool{0: false, 1: false, 23: false, 24: true, 64: true, 65: true} {
		for _, prefix := range []string{"whsec_", ""} {
			_, err := newSender(prefix+base64.StdEncoding.EncodeToString(make([]byte, size)), realPace().policy)
			if accepted := err == nil; accepted != want {
				t.Errorf("%d bytes after %q: got error %v, want accepted to be %t", size, prefix, err, want)
			}
		}
	}
}

func TestPrintable(t *testing.T) {
	if got, want := printable("é\x00\t\n\x1b[2J\u202e."), "é????[2J?."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
