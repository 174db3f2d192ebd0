package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// testTimeout bounds every wait. Only a test that fails ever reaches it.
const testTimeout = time.Minute

var binary string

func TestMain(m *testing.M) {
	// This links the command in, so that a change to it voids cached results. runtime.KeepAlive would not.
	fmt.Fprintf(io.Discard, "%p", main)
	dir, err := os.MkdirTemp("", "rebound-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "rebound.exe")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	if signal.Ignored(os.Interrupt) { // as in a background job; our children would inherit that
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	_ = flag.Set("test.parallel", "8") // most of the time goes on waiting for timeouts
	m.Run()
}

// A process is one run of a program, in a directory of its own.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr syncBuffer
}

func program(t *testing.T, name string, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, name, args...), t: t}
	p.Dir, p.Stdout, p.Stderr, p.WaitDelay = t.TempDir(), &p.stdout, &p.stderr, testTimeout
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "TMPDIR=" + p.Dir, "TMP=" + p.Dir, "REBOUND=" + binary}
	detach(p.Cmd)
	return p
}

func command(t *testing.T, args ...string) *process { return program(t, binary, args...) }

// get is the HTTP form with short waits.
func get(t *testing.T, args ...string) *process {
	return command(t, append([]string{"--delay", "1ms"}, args...)...)
}

func (p *process) input(text string) *process {
	p.Stdin = strings.NewReader(text)
	return p
}

func (p *process) path(name string) string { return filepath.Join(p.Dir, name) }

func (p *process) file(name, content string) *process {
	p.t.Helper()
	must(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	must(p.t, p.Start())
	return p
}

// exits runs the process to its end.
func (p *process) exits(want int) *process {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	err := p.Wait()
	if got := p.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%q: exit code %d (%v), want %d; stderr:\n%s", p.Args[1:], got, err, want, &p.stderr)
	}
	return p.neverSays("DATA RACE") // under GOFLAGS=-race the binary has the detector too
}

func (p *process) prints(want string) *process {
	p.t.Helper()
	equal(p.t, "stdout", p.stdout.String(), want)
	return p
}

func (p *process) says(texts ...string) *process {
	p.t.Helper()
	contains(p.t, p.stderr.String(), texts...)
	return p
}

func (p *process) neverSays(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.stderr.String(), text) {
			p.t.Errorf("stderr holds %q:\n%s", text, &p.stderr)
		}
	}
	return p
}

func (p *process) holds(name, want string) *process {
	p.t.Helper()
	got, err := os.ReadFile(p.path(name))
	must(p.t, err)
	equal(p.t, name, string(got), want)
	return p
}

func (p *process) files() []string {
	p.t.Helper()
	entries, err := os.ReadDir(p.Dir)
	must(p.t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// leaves checks all that is in the directory, which is also that for temporary files.
func (p *process) leaves(names ...string) *process {
	p.t.Helper()
	if got := p.files(); !slices.Equal(got, names) {
		p.t.Errorf("left %q, want %q", got, names)
	}
	return p
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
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
		g, w := fmt.Sprint(got), fmt.Sprint(want)
		t.Errorf("%s: got %.300q (length %d), want %.300q (length %d)", what, g, len(g), w, len(w))
	}
}

func contains(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

// noise is content in which a repeated or missing piece shows.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

type received struct {
	*http.Request
	body string
}

// A server gives each request the next of its answers; the last one repeats.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	seen []received
}

func newServer(t *testing.T, answers ...http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		answer := answers[min(len(s.seen), len(answers)-1)]
		s.seen = append(s.seen, received{r.Clone(t.Context()), string(body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, answers ...http.HandlerFunc) *server {
	s := newServer(t, answers...)
	s.Start()
	return s
}

func (s *server) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// got checks how many requests came, and returns the last.
func (s *server) got(t *testing.T, want int) (last received) {
	t.Helper()
	seen := s.requests()
	if len(seen) != want {
		t.Fatalf("the server got %d requests, want %d", len(seen), want)
	}
	if want > 0 {
		last = seen[want-1]
	}
	return last
}

// answer takes header names and values in turn.
func answer(status int, body string, header ...string) http.HandlerFunc {
	return with(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}, header...)
}

// with sets headers, and then goes on as told.
func with(then http.HandlerFunc, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		then(w, r)
	}
}

func redirect(status int, to string) http.HandlerFunc { return answer(status, "moved", "Location", to) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
func drop(http.ResponseWriter, *http.Request)     { panic(http.ErrAbortHandler) }

// partly sends the first n bytes of content, and then goes on as told.
func partly(content string, n int, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(http.StatusOK, content[:n], "Content-Length", fmt.Sprint(len(content)))(w, r)
		w.(http.Flusher).Flush()
		then(w, r)
	}
}

// refused is a URL at which nothing listens: port 1 is never handed out.
const refused = "http://127.0.0.1:1"
