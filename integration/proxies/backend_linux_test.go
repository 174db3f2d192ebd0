package proxies

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A backend applies each request that reaches it whole, and notes which
// attempt of which call that was. It answers with the call's id.
type backend struct {
	addr string
	// then runs after the work and before the answer, on a call's first
	// arrival only. It may be nil.
	then http.HandlerFunc
	// While draining, it answers 503 at once and does no work.
	draining atomic.Bool

	mu     sync.Mutex
	ledger map[string][]int
}

func (b *backend) start(t *testing.T) {
	listener, err := net.Listen("tcp", b.addr)
	must(t, err)
	server := &http.Server{Handler: b, ReadHeaderTimeout: patience}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := r.URL.Path
	body, err := io.ReadAll(io.LimitReader(r.Body, 1<<10))
	attempt, _ := strconv.Atoi(r.Header.Get(attemptHeader))
	if err != nil || r.Method == http.MethodPost && r.URL.RawQuery != "empty" && string(body) != id {
		http.Error(w, "damaged body", http.StatusBadRequest)
		return
	}
	if b.draining.Load() {
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
		return
	}
	b.mu.Lock()
	b.ledger[id] = append(b.ledger[id], attempt)
	first := len(b.ledger[id]) == 1
	b.mu.Unlock()
	if first && b.then != nil {
		b.then(w, r)
	}
	_, _ = io.WriteString(w, id)
}

// applied returns the attempts of a call that were applied, one entry for each time.
func (b *backend) applied(id string) []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger[id]
}

// hang keeps a request open until the proxy abandons it.
func hang(_ http.ResponseWriter, r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-time.After(patience):
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// overrun has http.TimeoutHandler answer 503 in the handler's place.
var overrun = http.TimeoutHandler(http.HandlerFunc(hang), time.Millisecond, "").ServeHTTP
