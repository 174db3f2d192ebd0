package proxies

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound"
)

const attemptHeader = "Attempt"

// numbered tells the backend which attempt it sees, and so tells rebound's
// resends from those that net/http makes within one attempt.
type numbered struct{ next http.RoundTripper }

func (n numbered) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(attemptHeader, strconv.Itoa(rebound.Attempt(req.Context())))
	return n.next.RoundTrip(req)
}

// A kind is a sort of request. Only keyedPost has an idempotency key.
type kind string

const (
	get          kind = "GET"
	post         kind = "POST"
	streamedPost kind = "POST without GetBody"
	emptyPost    kind = "POST without a body"
	keyedPost    kind = "POST with a key"
)

func (k kind) request(ctx context.Context, url, body string) (*http.Request, error) {
	switch k {
	case get:
		return http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	case emptyPost:
		return http.NewRequestWithContext(ctx, http.MethodPost, url+"?empty", nil)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err == nil && k == streamedPost {
		req.GetBody = nil
	}
	if err == nil && k == keyedPost {
		req.Header.Set("Idempotency-Key", body)
	}
	return req, err
}

// A call is one request, and what became of it.
type call struct {
	kind kind
	id   string

	failures []string // that rebound retried: a status, or "error"
	sends    atomic.Int32
	gaveUp   rebound.Reason
	done     rebound.Event
	status   int // 0 if no response came
	body     string
	err      error
}

func (c *call) attempts() int { return len(c.failures) + 1 }

func (c *call) succeeded() bool { return c.err == nil && c.status == http.StatusOK && c.body == c.id }

// maybeApplied reports whether the caller was told that the call may have run.
func (c *call) maybeApplied() bool {
	if gaveUp, ok := errors.AsType[*rebound.Error](c.err); ok {
		return gaveUp.MaybeApplied
	}
	return c.err == nil && c.done.MaybeApplied
}

// metLate503 reports whether the call ended in a 503 that a starved machine
// may have delayed too long for it to pass as a prompt one.
func (c *call) metLate503() bool {
	return c.status == http.StatusServiceUnavailable && c.done.Took >= time.Second
}

func (c *call) String() string {
	return fmt.Sprintf("%s %s (retried %v, sent %d times, status %d, gave up %q, error %v)",
		c.kind, c.id, c.failures, c.sends.Load(), c.status, c.gaveUp, c.err)
}

// unsent is the failure of a POST without GetBody that was handed an HTTP/2
// connection just as another call retired it.
const unsent = "unsent"

// outcome names a response by its status, and its absence "error".
func outcome(status int) string {
	if status == 0 {
		return "error"
	}
	return strconv.Itoa(status)
}

func (c *call) run(r *rig) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.sends.Add(1) }})
	ctx = rebound.WithPolicy(ctx, func(p *rebound.Policy) {
		p.OnGiveUp = func(e rebound.Event) { c.gaveUp = e.Reason }
		p.OnDone = func(e rebound.Event) { c.done = e }
		p.OnRetry = func(e rebound.Event) {
			status := 0
			if e.Response != nil {
				status = e.Response.StatusCode
			}
			failure := outcome(status)
			if e.Err != nil && !e.MaybeApplied && strings.Contains(e.Err.Error(), "cannot rewind") {
				failure = unsent
			}
			if c.failures = append(c.failures, failure); e.Attempt == 1 {
				r.troubled.Add(1)
			}
		}
	})
	c.err = c.send(ctx, r)
	if len(c.failures) == 0 && !c.succeeded() {
		r.troubled.Add(1)
	}
}

func (c *call) send(ctx context.Context, r *rig) error {
	req, err := c.kind.request(ctx, r.proxy.url()+c.id, c.id)
	if err != nil {
		return err
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.ProtoMajor != r.proto {
		return errors.New("the answer came over " + resp.Proto)
	}
	if resp.Header.Get("Generation") == strconv.Itoa(int(r.generation.Load())) {
		r.current.Add(1)
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	c.status, c.body = resp.StatusCode, string(text)
	return err
}
