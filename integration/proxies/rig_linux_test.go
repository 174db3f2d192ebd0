package proxies

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

const (
	patience = 30 * time.Second // bounds every wait; only a failing test uses it up
	callers  = 16               // at once, half with GETs and half with POSTs
)

// A route is a proxy, and the version of HTTP that the client speaks to it.
type route struct {
	program *program
	proto   int
}

func (r route) String() string { return fmt.Sprintf("%s/h%d", r.program.name, r.proto) }

func eachRoute(t *testing.T, test func(*testing.T, route)) { through(t, test, nginx, haproxy) }

func through(t *testing.T, test func(*testing.T, route), programs ...*program) {
	t.Parallel()
	for _, program := range programs {
		for _, r := range []route{{program, 1}, {program, 2}} {
			t.Run(r.String(), func(t *testing.T) {
				t.Parallel()
				test(t, r)
			})
		}
	}
}

// A stack is a way to put a client together. rebound can do more against
// net/http's own resends when it sees the *http.Transport.
type stack string

const (
	newClient   stack = "NewClient"
	bareBase    stack = "bare Base"
	wrappedBase stack = "wrapped Base"
)

var stacks = []stack{newClient, bareBase, wrappedBase}

// A rig is a client, a proxy and a backend, which the test has yet to start.
type rig struct {
	route
	t       *testing.T
	stack   stack
	client  *http.Client
	proxy   *proxy
	backend *backend

	troubled   atomic.Int32 // calls whose first attempt has failed
	generation atomic.Int32 // of the proxy's config
	current    atomic.Int32 // answers from that generation

	running sync.WaitGroup
	mu      sync.Mutex
	calls   []*call
}

func newRig(t *testing.T, route route, s settings, then http.HandlerFunc) *rig {
	r := &rig{route: route, t: t, stack: wrappedBase, backend: &backend{addr: reservePort(t), then: then, ledger: map[string][]int{}}}
	s.Backend = r.backend.addr
	r.proxy = startProxy(t, route.program, s)
	r.newClient()
	return r
}

// newClient gives the calls to come a pool of their own.
func (r *rig) newClient() {
	// The waits are short, and so many that only patience ends them.
	r.client, _ = clientOf(r.proxy, r.proto, r.stack, rebound.Policy{BaseDelay: 20 * time.Millisecond, MaxDelay: 300 * time.Millisecond, MaxAttempts: 200})
	r.t.Cleanup(r.running.Wait) // the test's context has ended, and so do its calls
}

// eachStack runs test with one client after another, on the same proxy and backend.
func (r *rig) eachStack(test func(*rig)) {
	for _, s := range stacks {
		r.t.Run(string(s), func(t *testing.T) {
			sub := &rig{route: r.route, t: t, stack: s, proxy: r.proxy, backend: r.backend}
			sub.newClient()
			test(sub)
		})
	}
}

// clientOf returns a client that trusts p, and speaks one version of HTTP.
func clientOf(p *proxy, proto int, s stack, policy rebound.Policy) (*http.Client, *http.Transport) {
	client := rebound.NewClient(policy)
	retries := client.Transport.(*rebound.Transport)
	pool := retries.Base.(*http.Transport)
	if s == bareBase {
		pool = new(http.Transport)
		client = &http.Client{Transport: &rebound.Transport{Base: pool, Policy: policy}}
	}
	pool.TLSClientConfig = &tls.Config{RootCAs: p.roots}
	pool.MaxIdleConnsPerHost = 100 // so that the pool itself closes none
	pool.Protocols = new(http.Protocols)
	pool.Protocols.SetHTTP1(proto == 1)
	pool.Protocols.SetHTTP2(proto == 2)
	pool.Protocols.SetUnencryptedHTTP2(proto == 2 && p.program == varnish)
	if s == wrappedBase {
		retries.Base = numbered{pool}
	}
	p.t.Cleanup(pool.CloseIdleConnections)
	return client, pool
}

var lastID atomic.Int64

// call makes one call, and keeps it for the audit.
func (r *rig) call(k kind) *call {
	r.mu.Lock()
	c := &call{kind: k, id: fmt.Sprintf("/%d", lastID.Add(1))}
	r.calls = append(r.calls, c)
	r.mu.Unlock()
	c.run(r)
	return c
}

// spawn starts the callers, each with its kind of request.
func (r *rig) spawn(caller func(kind)) {
	kinds := []kind{get, post, get, streamedPost}
	for i := range callers {
		r.running.Go(func() { caller(kinds[i%len(kinds)]) })
	}
}

// volley starts one call for each caller.
func (r *rig) volley() {
	r.spawn(func(k kind) { r.call(k) })
}

// batch starts n calls, which take turns at the kinds and which the callers share.
func (r *rig) batch(n int, kinds ...kind) {
	var begun atomic.Int32
	r.spawn(func(kind) {
		for i := int(begun.Add(1)); i <= n; i = int(begun.Add(1)) {
			r.call(kinds[i%len(kinds)])
		}
	})
}

// underLoad keeps the callers busy while event runs.
func (r *rig) underLoad(event func()) {
	const pace = 5 * time.Millisecond
	var over atomic.Bool
	defer over.Store(true)
	r.spawn(func(k kind) {
		for n := patience / pace; n > 0 && !over.Load(); n-- {
			r.call(k)
			time.Sleep(pace)
		}
	})
	event()
}

// awaitApplied waits until the backend has applied n calls.
func (r *rig) awaitApplied(n int) {
	await(r.t, "the backend to apply the calls", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		applied := 0
		for _, c := range r.calls {
			applied += min(len(r.backend.applied(c.id)), 1)
		}
		return applied >= n
	})
}

// audit waits for the calls, checks what has to hold whatever the proxy does,
// and returns them: those that are safe to repeat, and the plain POSTs.
func (r *rig) audit() (safe, posts []*call) {
	r.running.Wait()
	tally := map[string]int{}
	for _, c := range r.calls {
		applied := r.backend.applied(c.id)
		tally[fmt.Sprintf("%s: retried %v, ended in %s, applied %d times", c.kind, slices.Compact(slices.Clone(c.failures)), outcome(c.status), len(applied))]++
		if c.kind == get || c.kind == keyedPost {
			safe = append(safe, c)
			r.expect(c, c.succeeded(), "no call to fail that is safe to repeat")
			continue
		}
		posts = append(posts, c)
		r.expect(c, c.succeeded() && len(applied) > 0 || c.gaveUp == rebound.ReasonUnsafe, "a POST to be applied, or reported as unsafe")
		r.expect(c, len(applied) <= 1, "a POST to be applied once at most")
		r.expect(c, c.succeeded() || len(applied) == 0 || c.maybeApplied(), "MaybeApplied")
		if r.stack == wrappedBase { // no other numbers its attempts
			r.expect(c, !slices.ContainsFunc(applied, func(n int) bool { return n != c.attempts() }), "no attempt after one that was applied")
		}
	}
	for _, line := range slices.Sorted(maps.Keys(tally)) {
		r.t.Logf("%v: %d x %s", r.route, tally[line], line)
	}
	return safe, posts
}

func (r *rig) expect(c *call, ok bool, want string) {
	r.t.Helper()
	if !ok {
		r.t.Errorf("want %s; got %v, of which the backend applied attempts %v", want, c, r.backend.applied(c.id))
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) expectApplied(c *call, times int) {
	r.t.Helper()
	r.expect(c, len(r.backend.applied(c.id)) == times, fmt.Sprintf("it applied %d times", times))
}

func (r *rig) awaitTroubled(calls int32) {
	await(r.t, "first attempts to fail", func() bool { return r.troubled.Load() >= calls })
}
