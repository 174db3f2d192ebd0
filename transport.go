package rebound

import (
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/pool"
	"github.com/rebound/rebound/internal/wire"
)

// Transport is an [http.RoundTripper] that retries transient failures. The zero
// value works, and is safe for concurrent use. A Transport must not be copied
// or changed after its first use; PolicyFor and [WithPolicy] vary single requests.
type Transport struct {
	// Base makes each attempt. Nil means http.DefaultTransport, looked up on
	// each call. A wrapper should have a [Pool] beneath it, or be added with
	// [Transport.Wrap], so that an HTTP/2 reset can be told from a GOAWAY.
	Base http.RoundTripper

	// Policy says what is retried, how often and for how long.
	Policy Policy

	// DisableThrottle lets every retry go as soon as its wait is over, however
	// many calls to its host are failing. Tests that count attempts on a
	// shared client need it.
	DisableThrottle bool

	// PolicyFor edits a copy of Policy for each request, before the edits of
	// [WithPolicy]. It is called concurrently, and must not change the request.
	PolicyFor func(*http.Request, *Policy)

	unedited atomic.Pointer[config] // of Policy as it is
	hosts    hosts.Table
	conns    wire.Conns
	pool     *pool.Pool          // NewClient's, around the Base that it made
	idle     exchange.IdleCloser // of that, however Base has been wrapped since
}

// RoundTrip sends req until it gets an answer that is not worth retrying, or
// has to give up.
//
// If it gives up holding a response, it returns that response, whole, and a
// nil error. Without one it returns an [*Error]. An error that is not known to
// be transient is returned as Base gave it.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := newCall(t.config(req), t.base(), req)
	defer c.body.Release()
	if last, stop := c.begin(t.check(c)); stop != goOn {
		return nil, c.conclude(last, stop)
	}
	c.setRoute(nil)
	resp, err := c.run()
	if err == nil {
		makeResumable(c)
	}
	return resp, err
}

// check returns why the call cannot be made at all, if it cannot.
func (t *Transport) check(c *call) error {
	switch {
	case c.invalid != nil:
		return c.invalid
	case c.req.URL == nil:
		return errors.New("rebound: nil Request.URL")
	case c.base == http.RoundTripper(t):
		return errors.New("rebound: the Transport is its own Base; one that replaces http.DefaultTransport needs Base set to the old one")
	}
	return nil
}

// config returns the config for req, which has its own only if something edits
// its policy.
func (t *Transport) config(req *http.Request) (c *config) {
	defer func() {
		if c == nil && req.Body != nil { // an edit panicked
			_ = req.Body.Close()
		}
	}()
	p := &t.Policy
	if t.PolicyFor != nil {
		p = p.edited(func(p *Policy) { t.PolicyFor(req, p) })
	}
	for _, edit := range editsIn(req.Context()) {
		p = p.edited(edit)
	}
	if p != &t.Policy {
		return t.newConfig(p)
	}
	if t.unedited.Load() == nil {
		t.unedited.Store(t.newConfig(p))
	}
	return t.unedited.Load()
}

func (t *Transport) newConfig(p *Policy) *config {
	c := requestConfig(p)
	c.routing.Hosts, c.exchange.Conns, c.idle, c.throttle = &t.hosts, &t.conns, &t.idle, !t.DisableThrottle
	return c
}

// Wrap returns a Transport with t's settings, whose Base is what wrap makes of
// t's. It tracks hosts by itself, and t is left as it was.
//
// Prefer it to putting a wrapper in Base. It keeps the Pool that [NewClient] has
// built in, and keeps HTTP/2 from sending a write twice beneath the wrapper. So
// wrap is given a stand-in for an [*http.Transport], and for a nil Base.
func (t *Transport) Wrap(wrap func(base http.RoundTripper) http.RoundTripper) *Transport {
	base := t.base()
	if t.Base == nil {
		base = new(pool.Guard)
	} else if bare, ok := base.(*http.Transport); ok {
		base = &pool.Guard{Base: bare}
	}
	wrapped := &Transport{Base: wrap(base), Policy: t.Policy, DisableThrottle: t.DisableThrottle, PolicyFor: t.PolicyFor}
	wrapped.idle.Pool = t.idle.Pool
	return wrapped
}

// CloseIdleConnections closes Base's idle connections, if it can.
func (t *Transport) CloseIdleConnections() {
	base := t.base()
	if idle, ok := base.(interface{ CloseIdleConnections() }); ok && base != http.RoundTripper(t) {
		idle.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	switch base := t.Base.(type) {
	case nil:
		return http.DefaultTransport
	case *Pool:
		return base.open()
	case *http.Transport:
		if t.pool != nil && base == t.pool.Shared() {
			return t.pool
		}
	}
	return t.Base
}

// NewClient returns a client whose Transport is a [*Transport] with policy p,
// over an [*http.Transport] of its own, with a [Pool] built in. It keeps 100 idle connections to a
// host, and 500 in all. It gets over those that have died silently: it pings
// quiet HTTP/2 connections, and a timeout closes the idle ones.
//
// The client has no Timeout, which would cut long downloads short; the
// policy's limits bound it instead.
func NewClient(p Policy) *http.Client {
	c := requestConfig(&p)
	base := newBase(min(c.exchange.AttemptTimeout.Duration, c.budgetLimit.Duration))
	t := &Transport{Base: base, Policy: p, pool: pool.New(base, lookUp)}
	t.idle.Pool = t.pool
	return &http.Client{Transport: t}
}
