package rebound

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/rebound/rebound/internal/fault"
)

// NewClient returns a client whose Transport is a [*Transport] with policy p,
// over a connection pool of its own. The pool pings quiet HTTP/2 connections,
// so that retries do not keep using one that has died silently.
//
// The client has no Timeout, which would cut long downloads short; the
// policy's clocks bound it instead.
func NewClient(p Policy) *http.Client {
	pool := cleanhttp.DefaultPooledTransport()
	// A dead connection is found within two thirds of an attempt. Under a
	// second, pings would pester servers and fail connections that are just slow.
	s := p.forRequests()
	ping := min(max(min(s.attemptTimeout.limit, s.budget.limit)/3, time.Second), 15*time.Second)
	pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: ping, PingTimeout: ping}
	pool.OnProxyConnectResponse = checkConnect
	return &http.Client{Transport: &Transport{Base: pool, Policy: p}}
}

func checkConnect(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	after, _ := RetryAfter(resp.Header, time.Now())
	return &fault.ConnectError{Status: resp.StatusCode, After: after}
}
