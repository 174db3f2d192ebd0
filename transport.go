package rebound

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/wire"
)

// Transport is an [http.RoundTripper] that retries transient failures. The zero
// value works, and is safe for concurrent use. A Transport must not be copied
// or changed after its first use; PolicyFor and [WithPolicy] vary single requests.
type Transport struct {
	// Base makes each attempt. Nil means http.DefaultTransport, looked up on
	// each call.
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
	idle     exchange.IdleCloser // of NewClient's pool, however Base has been wrapped since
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

// CloseIdleConnections closes Base's idle connections, if it can.
func (t *Transport) CloseIdleConnections() {
	base := t.base()
	if idle, ok := base.(interface{ CloseIdleConnections() }); ok && base != http.RoundTripper(t) {
		idle.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

// NewClient returns a client whose Transport is a [*Transport] with policy p,
// over a connection pool of its own. The pool keeps 100 idle connections to a
// host, and 500 in all. It gets over those that have died silently: it pings
// quiet HTTP/2 connections, and a timeout closes the idle ones.
//
// The client has no Timeout, which would cut long downloads short; the
// policy's limits bound it instead.
func NewClient(p Policy) *http.Client {
	pool := cleanhttp.DefaultPooledTransport()
	// A dead connection is found within two thirds of an attempt. Under a
	// second, pings would pester servers and fail connections that are just slow.
	c := requestConfig(&p)
	ping := min(max(min(c.exchange.AttemptTimeout.Duration, c.budgetLimit.Duration)/3, time.Second), 15*time.Second)
	pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: ping, PingTimeout: ping}
	pool.OnProxyConnectResponse = checkConnect
	// go-cleanhttp's bound follows the CPU count, so most of a burst would dial anew.
	pool.MaxIdleConnsPerHost, pool.MaxIdleConns = 100, 500
	return &http.Client{Transport: &Transport{Base: pool, Policy: p, idle: exchange.IdleCloser{Pool: pool}}}
}

func checkConnect(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	after, _ := RetryAfter(resp.Header, time.Now())
	return &fault.ConnectError{Status: resp.StatusCode, After: after}
}
