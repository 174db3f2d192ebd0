package rebound_test

// These tests check the README's promises. The full suite is in test/.

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"go.uber.org/goleak"

	"github.com/rebound/rebound"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const eu, us = "https://eu.test/v1", "https://us.test/v1"

var (
	ok      = httpmock.NewStringResponder(200, "ok")
	refused = dialFails(syscall.ECONNREFUSED)
	reset   = httpmock.NewErrorResponder(&net.OpError{Op: "read", Err: syscall.ECONNRESET})
	noDNS   = dialFails(&net.DNSError{IsTemporary: true})
)

func status(code int) httpmock.Responder { return httpmock.NewStringResponder(code, "") }

// dialFails traces the dial as net/http does, which proves that nothing was sent.
func dialFails(err error) httpmock.Responder {
	return func(req *http.Request) (*http.Response, error) {
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
			trace.GetConn(req.URL.Host)
		}
		return nil, &net.OpError{Op: "dial", Err: err}
	}
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// A mock is a client whose requests get each responder in order, repeating the last.
type mock struct {
	*http.Client
	mu    sync.Mutex
	hosts []string
}

func newMock(p rebound.Policy, responders ...httpmock.Responder) *mock {
	m, base := new(mock), httpmock.NewMockTransport()
	base.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		m.mu.Lock()
		respond := responders[min(len(m.hosts), len(responders)-1)]
		m.hosts = append(m.hosts, req.URL.Host)
		m.mu.Unlock()
		return respond(req)
	})
	m.Client = &http.Client{Transport: &rebound.Transport{Base: base, Policy: p}}
	return m
}

// A result is a call that has been read to its end.
type result struct {
	status int
	body   string
	err    error
	took   time.Duration
	hosts  []string // of all requests so far
}

func (m *mock) call(method string, header http.Header) (r result) {
	req, _ := http.NewRequest(method, eu, nil)
	req.Header = header
	start := time.Now()
	resp, err := m.Do(req)
	if err == nil {
		defer resp.Body.Close()
		var body []byte
		body, err = io.ReadAll(resp.Body)
		r.status, r.body = resp.StatusCode, string(body)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r.err, r.took, r.hosts = err, time.Since(start), m.hosts
	return r
}

// promise runs a subtest on fake time.
func promise(t *testing.T, name string, check func() (got result, kept bool)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			if got, kept := check(); !kept {
				t.Errorf("got %+v", got)
			}
		})
	})
}

func TestWhatIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		first      httpmock.Responder
		safe, post bool
	}{
		"429": {status(429), true, true}, "503": {status(503), true, true},
		"refused": {refused, true, true}, "DNS": {noDNS, true, true},
		"502": {status(502), true, false}, "504": {status(504), true, false},
		"timeout": {hang, true, false}, "reset": {reset, true, false},
		"400": {first: status(400)}, "401": {first: status(401)}, "403": {first: status(403)},
		"404": {first: status(404)}, "500": {first: status(500)},
		"other error": {first: httpmock.NewErrorResponder(errors.New("unknown"))},
	} {
		check := func(what, method string, p rebound.Policy, header http.Header, retried bool) {
			promise(t, name+", "+what, func() (result, bool) {
				r := newMock(p, c.first, ok).call(method, header)
				return r, (r.body == "ok") == retried && (len(r.hosts) > 1) == retried
			})
		}
		check("GET", "GET", rebound.Policy{}, nil, c.safe)
		check("POST", "POST", rebound.Policy{}, nil, c.post)
		check("POST with a key", "POST", rebound.Policy{}, http.Header{"Idempotency-Key": {"1"}}, c.safe)
		check("AssumeIdempotent", "POST", rebound.Policy{AssumeIdempotent: true}, nil, c.safe)
	}
	promise(t, "500 among ExtraStatuses", func() (result, bool) {
		r := newMock(rebound.Policy{ExtraStatuses: []int{500}}, status(500), ok).call("GET", nil)
		return r, r.body == "ok"
	})
}

func TestDefaults(t *testing.T) {
	get := func(responders ...httpmock.Responder) result {
		return newMock(rebound.Policy{}, responders...).call("GET", nil)
	}
	promise(t, "five attempts in 15 to 30s, and then the last response", func() (result, bool) {
		r := get(status(503))
		return r, r.err == nil && r.status == 503 && len(r.hosts) == 5 && r.took >= 15*time.Second && r.took <= 30*time.Second
	})
	promise(t, "an Error says why if no response came", func() (result, bool) {
		r, e := get(refused), new(rebound.Error)
		return r, errors.As(r.err, &e) && e.Reason == rebound.ReasonAttempts
	})
	promise(t, "a wait is longer if the server asks", func() (result, bool) {
		r := get(status(429).HeaderSet(http.Header{"Retry-After": {"40"}}), ok)
		return r, r.body == "ok" && r.took >= 40*time.Second
	})
	promise(t, "an attempt has 30s", func() (result, bool) {
		r := get(hang, ok)
		return r, r.body == "ok" && r.took >= 31*time.Second && r.took <= 32*time.Second
	})
	promise(t, "a call has 2m", func() (result, bool) {
		r := get(hang)
		return r, r.err != nil && r.took <= 2*time.Minute
	})
	promise(t, "a download that breaks is finished", func() (result, bool) {
		broken := io.MultiReader(strings.NewReader("o"), iotest.ErrReader(io.ErrUnexpectedEOF))
		r := get(httpmock.ResponderFromResponse(&http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(broken)}), ok)
		return r, r.err == nil && r.body == "ok"
	})
	promise(t, "an outage is not made worse", func() (result, bool) {
		m := newMock(rebound.Policy{}, status(503))
		var wg sync.WaitGroup
		for range 1200 {
			wg.Go(func() { m.call("GET", nil) })
			time.Sleep(50 * time.Millisecond)
		}
		wg.Wait()
		r := m.call("GET", nil)
		return r, len(r.hosts) < 1500
	})
}

func TestLimiterKeepsToTheServersPace(t *testing.T) {
	promise(t, "a spent quota holds the next call", func() (result, bool) {
		spent := ok.HeaderSet(http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"60"}})
		m := newMock(rebound.Policy{Limiter: &rebound.Limiter{}}, spent, ok)
		m.call("GET", nil)
		r := m.call("GET", nil)
		return r, r.body == "ok" && len(r.hosts) == 2 && r.took >= time.Minute
	})
}

func TestInteractiveCallIsAnsweredInTime(t *testing.T) {
	const limit = 300 * time.Millisecond
	p := rebound.InteractivePolicy(limit)
	p.Endpoints = []string{eu, us}
	promise(t, "a failed request goes to the next region at once", func() (result, bool) {
		r := newMock(p, status(503), ok).call("GET", nil)
		return r, r.body == "ok" && r.took == 0 && r.hosts[1] == "us.test"
	})
	promise(t, "a slow one is hedged", func() (result, bool) {
		r := newMock(p, hang, ok).call("GET", nil)
		return r, r.body == "ok" && r.took < limit && r.hosts[1] == "us.test"
	})
	promise(t, "a dead host is not waited for", func() (result, bool) {
		m := newMock(rebound.InteractivePolicy(limit), hang)
		for range 50 {
			m.call("GET", nil)
		}
		r := m.call("GET", nil)
		return r, r.err != nil && r.took == 0
	})
}
