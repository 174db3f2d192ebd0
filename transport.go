package rebound

import (
	"net/http"
	"sync/atomic"

	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/resume"
	"github.com/rebound/rebound/internal/wire"
)

// Transport is an [http.RoundTripper] that retries passing failures. The zero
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

	unedited  atomic.Pointer[settings] // of Policy as it is
	hosts     hosts.Table
	protocols wire.Protocols
}

// RoundTrip sends req until it gets an answer that is not worth retrying, or
// has to give up.
//
// If it gives up holding a response, it returns that response, whole, and a
// nil error. Without one it returns an [*Error]. An error that is not known to
// be transient is returned as Base gave it.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := t.newCall(req)
	defer c.body.Release()
	if last, stop := c.begin(c.check()); stop != goOn {
		return nil, c.conclude(last, stop)
	}
	if own := c.endpoints.Match(req.URL); own != nil || c.hedge || c.policy.FailFast {
		c.findSites(own, nil)
	}
	return c.run()
}

// run is the one HTTP loop. A request's way leads through admit.go, attempt.go,
// judge.go and learn.go, and after a failure through pause.go.
func (c *call) run() (resp *http.Response, err error) {
	defer func() { c.discardAllBut(resp) }() // also when a hook panics
	for {
		if c.last != nil { // a resume starts with one: the break
			wait, stop := c.plan()
			if stop != goOn {
				return c.finish(stop)
			}
			if stop := c.pause(wait); stop != goOn {
				return c.finish(stop)
			}
		}
		if stop := c.admit(); stop != goOn {
			return c.finish(stop)
		}
		c.try()
	}
}

// finish reports the end of the call, and returns what its caller gets.
func (c *call) finish(stop Reason) (*http.Response, error) {
	last := c.last
	if err := c.conclude(&last.outcome, stop); err != nil {
		return nil, err
	}
	if stop == reasonAnswered && c.download != nil && last.body != nil && resume.Possible(last.resp) {
		c.download.start(c)
	}
	return last.resp, nil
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
