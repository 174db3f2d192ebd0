package replicas

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

const (
	callEvery = 25 * time.Millisecond
	// For this long DNS lists a replica that is gone, and not its successor.
	dnsLag = 3 * time.Second
)

// A kind of call is also how its path begins.
type kind string

const (
	get       kind = "/get/"
	keyedPost kind = "/keyed/"
	plainPost kind = "/plain/"
)

var kinds = []kind{get, keyedPost, plainPost}

type call struct {
	kind kind
	id   string
	by   netip.Addr // if it succeeded
	err  error
}

// A load makes calls at a steady rate, however long each takes.
type load struct {
	stop func() // and wait for the calls under way

	mu    sync.Mutex
	ended []call
}

func (r *rig) startLoad() *load {
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*patience)
	var running sync.WaitGroup
	l := &load{stop: func() { cancel(); running.Wait() }}
	r.t.Cleanup(l.stop)
	running.Go(func() {
		for i, tick := 0, time.Tick(callEvery); ctx.Err() == nil; i++ {
			running.Go(func() {
				c := r.call(kinds[i%len(kinds)], i)
				l.mu.Lock()
				defer l.mu.Unlock()
				l.ended = append(l.ended, c)
			})
			<-tick
		}
	})
	return l
}

func (r *rig) call(k kind, n int) call {
	c := call{kind: k, id: fmt.Sprint(k, n)}
	method, header, body := http.MethodPost, http.Header{}, io.Reader(strings.NewReader(c.id))
	switch k {
	case get:
		method, body = http.MethodGet, nil
	case keyedPost:
		header.Set("Idempotency-Key", c.id)
	}
	c.by, c.err = r.do(r.t.Context(), method, c.id, header, body)
	return c
}

// since returns the calls that have ended, but for the first n.
func (l *load) since(n int) []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.ended[n:])
}

// awaitTraffic waits until ten more calls of each kind have succeeded, and
// returns how many each replica answered meanwhile.
func (l *load) awaitTraffic(t *testing.T) (answered map[netip.Addr]int) {
	t.Helper()
	from := len(l.since(0))
	await(t, "calls of each kind to succeed", func() bool {
		answered = map[netip.Addr]int{}
		byKind := map[kind]int{}
		for _, c := range l.since(from) {
			if c.err == nil {
				answered[c.by]++
				byKind[c.kind]++
			}
		}
		return min(byKind[get], byKind[keyedPost], byKind[plainPost]) >= 10
	})
	return answered
}

func TestRollingDeployFailsNoSafeCallAndDoublesNoPost(t *testing.T) {
	t.Parallel()
	viaDNS := slices.DeleteFunc(variants(false, true), func(v variant) bool { return v.pool })
	each(t, viaDNS, func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{})
		ledger := filepath.Join(t.TempDir(), "ledger")
		listed, old := slices.Clone(addresses[:5]), slices.Clone(addresses[:5])
		processes := map[netip.Addr]*process{}
		for _, addr := range old {
			processes[addr] = r.spawn(addr, ledger)
		}
		l := r.startLoad()

		for step, successor := range addresses[5:] {
			processes[successor] = r.spawn(successor, ledger)
			// The busiest goes next, or a client that uses one replica might notice little.
			answered := l.awaitTraffic(t)
			leaving := slices.MaxFunc(old, func(a, b netip.Addr) int { return answered[a] - answered[b] })
			order := drain
			if step%2 == 0 && answered[leaving] >= 3 {
				order = crash
			}
			r.stop(processes[leaving], order)
			old = slices.DeleteFunc(old, func(addr netip.Addr) bool { return addr == leaving })
			time.Sleep(dnsLag)
			listed[slices.Index(listed, leaving)] = successor
			r.list(listed)
		}

		// Only successors are left to answer.
		reached := l.awaitTraffic(t)
		await(t, "Balance to reach every successor", func() bool {
			for addr := range l.awaitTraffic(t) {
				reached[addr]++
			}
			return !v.balance || !slices.ContainsFunc(listed, func(addr netip.Addr) bool { return reached[addr] == 0 })
		})
		l.stop()
		audit(t, l.since(0), ledger)
	})
}

// audit holds what the callers were told against what the replicas did.
func audit(t *testing.T, ended []call, ledger string) {
	lines, err := os.ReadFile(ledger)
	must(t, err)
	applied := map[string]int{}
	for id := range strings.FieldsSeq(string(lines)) {
		applied[id]++
	}
	var resent, cut, unapplied int
	for _, c := range ended {
		var gaveUp *rebound.Error
		switch n := applied[c.id]; {
		case c.err == nil && n == 0:
			t.Errorf("%s succeeded, but no replica applied it", c.id)
		case c.kind != plainPost && c.err != nil:
			t.Errorf("%s failed: %v", c.id, c.err)
		case c.kind == plainPost && n > 1:
			t.Errorf("%s was applied %d times", c.id, n)
		case n > 1:
			resent++
		case c.err == nil:
		case !errors.As(c.err, &gaveUp) || !gaveUp.MaybeApplied:
			// If it may have run it must say so, and if it cannot have it should have been resent.
			t.Errorf("%s was applied %d times, and failed without MaybeApplied: %v", c.id, n, c.err)
		case n == 1:
			cut++
		default:
			unapplied++
		}
	}
	if cut == 0 {
		t.Error("no crash cut a plain POST short, so the deploy proved nothing")
	}
	t.Logf("%d calls; %d safe ones ran twice; of the plain POSTs that failed, %d ran and %d did not", len(ended), resent, cut, unapplied)
}
