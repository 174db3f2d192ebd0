package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

// A ledger is what several real servers share: which writes they applied.
type ledger struct {
	seed     uint64
	requests atomic.Uint64
	open     atomic.Int32 // connections

	mu      sync.Mutex
	applied map[string]int
}

var versions = []string{content(40<<10, 1), content(40<<10, 2)}

// ServeHTTP draws a fault, which may strike before the work or after it.
func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rng := rand.New(rand.NewPCG(l.seed, l.requests.Add(1)))
	sent, err := io.ReadAll(r.Body)
	before := []http.HandlerFunc{reply(429), reply(503), abort}
	if n := rng.IntN(10); err != nil || n < len(before) {
		before[n%len(before)](w, r)
		return
	}
	l.mu.Lock()
	l.applied[string(sent)]++
	l.mu.Unlock()

	version := rng.IntN(5) / 4
	w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(versions[version]))
	}
	switch rng.IntN(12) {
	case 0:
		reply(502)(w, r)
	case 1:
		abort(w, r)
	case 2:
		neverReply(w, r)
	case 3, 4:
		time.Sleep(5 * ms)
		serve(w, r)
	case 5, 6:
		serve(&cutWriter{w, rng.IntN(20 << 10)}, r)
	default:
		serve(w, r)
	}
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; w.left == 0 {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// A countedConn keeps a ledger's count of open connections.
type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func (l *ledger) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

func TestEveryFeatureIsSafeOverSockets(t *testing.T) {
	t.Parallel()
	for seed := range 40 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			l, base := &ledger{seed: uint64(seed), applied: map[string]int{}}, pool(t)
			base.DialContext, base.Protocols = l.dial, new(http.Protocols)
			base.Protocols.SetHTTP1(seed%2 == 0)
			base.Protocols.SetUnencryptedHTTP2(seed%2 == 1)
			var urls []string
			for range 3 {
				s := httptest.NewUnstartedServer(l)
				s.Config.Protocols, s.Config.ErrorLog = base.Protocols, log.New(io.Discard, "", 0)
				s.Start()
				t.Cleanup(s.Close)
				urls = append(urls, s.URL)
			}
			p := rapid.Custom(func(t *rapid.T) rebound.Policy { return drawPolicy(t, ms, urls) }).Example(seed)
			p.Budget = cmp.Or(p.Budget, sec)
			tr := &rebound.Transport{Base: base, Policy: p}

			var wg sync.WaitGroup
			for i := range 12 {
				wg.Go(func() {
					if got := fetch(tr, get(t, urls[0])); got.err == nil && got.status == http.StatusOK && !slices.Contains(versions, got.body) {
						t.Errorf("got %d bytes that are no version", len(got.body))
					}
					id := fmt.Sprint("write ", i)
					got := fetch(tr, request(t.Context(), "POST", urls[0], strings.NewReader(id)))
					l.mu.Lock()
					defer l.mu.Unlock()
					if e := new(rebound.Error); errors.As(got.err, &e) && !e.MaybeApplied && l.applied[id] > 0 {
						t.Errorf("%s was applied, but the caller was told otherwise: %v", id, e)
					}
				})
			}
			wg.Wait()

			// Connections that are still being dialled or torn down need a moment.
			for deadline := time.Now().Add(20 * sec); l.open.Load() > 0 && time.Now().Before(deadline); time.Sleep(ms) {
				tr.CloseIdleConnections()
			}
			equal(t, "connections left", l.open.Load(), 0)
			l.mu.Lock()
			defer l.mu.Unlock()
			for id, times := range l.applied {
				if id != "" && times > 1 {
					t.Errorf("%s was applied %d times", id, times)
				}
			}
			if p.Limiter != nil {
				wantPermitsFree(t, p.Limiter, urls)
			}
		})
	}
}

// wantPermitsFree holds every permit of each host at once. A pause may come first.
func wantPermitsFree(t *testing.T, l *rebound.Limiter, urls []string) {
	tr := &rebound.Transport{Base: answer(200), Policy: rebound.Policy{Limiter: l, Budget: 40 * sec}}
	for _, url := range urls {
		for range l.MaxInFlight {
			resp, err := tr.RoundTrip(get(t, url))
			equal(t, "error", err, nil)
			defer resp.Body.Close()
		}
	}
}
