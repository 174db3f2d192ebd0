package recipes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// attempts is how many the default policy makes.
const attempts = 5

// quick is the default policy without its waits.
func quick() rebound.Policy { return rebound.Policy{BaseDelay: time.Millisecond} }

// bounded returns a context that ends a call that hangs.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// A script answers its nth request with its nth step. The last step repeats.
type script struct {
	steps []http.HandlerFunc

	mu   sync.Mutex
	seen []request
}

type request struct {
	line   string // method and URI
	header http.Header
	body   []byte
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	// Reading would send the 100 Continue, which is the step's to decide on.
	if r.Header.Get("Expect") == "" {
		body, _ = io.ReadAll(io.LimitReader(r.Body, 4<<20))
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	s.mu.Lock()
	step := s.steps[min(len(s.seen), len(s.steps)-1)]
	s.seen = append(s.seen, request{r.Method + " " + r.RequestURI, r.Header.Clone(), body})
	s.mu.Unlock()
	step(w, r)
}

// requests returns what has arrived, which has to be exactly want requests.
func (s *script) requests(t *testing.T, want int) []request {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.seen) != want {
		t.Fatalf("the server got %d requests, want %d", len(s.seen), want)
	}
	return slices.Clone(s.seen)
}

// serve runs a script on loopback, and returns it with its URL.
func serve(t *testing.T, steps ...http.HandlerFunc) (*script, string) {
	s := &script{steps: steps}
	return s, listen(t, s)
}

func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// reply answers with a status, a body, and headers as name, value, name...
// The type is JSON unless they say otherwise.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// refusal returns a maker of error responses with this body.
func refusal(body string) func(status int) http.HandlerFunc {
	return func(status int) http.HandlerFunc { return reply(status, body) }
}

var unavailable = reply(http.StatusServiceUnavailable, badAnswer)

// hangUp closes the connection without an answer.
func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// cut closes the connection after n bytes of h's response body.
func cut(n int, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { h(&cutWriter{w, n}, r) }
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; w.left == 0 {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// content serves data with a strong ETag, and honours Range.
func content(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// A statusError is how fetch reports an answer other than 200.
type statusError struct {
	status int
	body   string
}

func (e *statusError) Error() string { return http.StatusText(e.status) + ": " + e.body }

// fetch makes one call, and returns the body of a 200.
func fetch(ctx context.Context, c *http.Client, method, url string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	resp, err := c.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return "", &statusError{resp.StatusCode, string(text)}
	}
	return string(text), err
}

// as returns the error of type E that err has to hold.
func as[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %T (%v), want a %T", err, err, typed)
	}
	return typed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func matches(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got error %v, want %v", err, target)
	}
}

// baseOf returns the Base of a client from rebound.NewClient.
func baseOf(c *http.Client) http.RoundTripper { return c.Transport.(*rebound.Transport).Base }
