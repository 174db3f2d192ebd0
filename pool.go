package rebound

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/pool"
)

// A Pool lets a [Transport] choose among the addresses of a host: a retry goes
// to another, calls leave one that is sick, and [Policy.Balance] spreads them.
// It goes at the bottom of Base, beneath any wrappers, and does not change
// requests. A client from [NewClient] needs none, until its Base or its dialer
// is replaced; see [Transport.Wrap].
//
// The zero Pool works, and is safe for concurrent use. It must not be copied or
// changed after its first use.
type Pool struct {
	// Base has the settings, and is copied. Its DialContext makes every
	// connection: first to a name, and only then to the name's addresses. Nil
	// means the settings of NewClient.
	Base *http.Transport

	// Lookup lists a name's addresses, and must agree with Base's dialer. Nil
	// means net.DefaultResolver.LookupNetIP.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

	once  sync.Once
	inner *pool.Pool
}

// RoundTrip sends req over one of the Pool's connections.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) { return p.open().RoundTrip(req) }

// CloseIdleConnections closes the idle connections to every address.
func (p *Pool) CloseIdleConnections() { p.open().CloseIdleConnections() }

func (p *Pool) open() *pool.Pool {
	p.once.Do(func() {
		lookup := p.Lookup
		if lookup == nil {
			lookup = lookUp
		}
		if p.Base == nil {
			p.inner = pool.New(newBase(defaultAttemptTimeout), lookup)
		} else {
			p.inner = pool.New(pool.Copy(p.Base), lookup)
		}
	})
	return p.inner
}

func lookUp(ctx context.Context, network, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, network, host)
}

// newBase returns a transport for attempts that may take so long.
func newBase(timeout time.Duration) *http.Transport {
	base := cleanhttp.DefaultPooledTransport()
	// A dead connection is found within two thirds of an attempt. Under a
	// second, pings would pester servers and fail connections that are just slow.
	ping := min(max(timeout/3, time.Second), 15*time.Second)
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: ping, PingTimeout: ping}
	base.OnProxyConnectResponse = checkConnect
	// go-cleanhttp's bound follows the CPU count, so most of a burst would dial anew.
	base.MaxIdleConnsPerHost, base.MaxIdleConns = 100, 500
	return base
}

func checkConnect(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	after, _ := RetryAfter(resp.Header, time.Now())
	return &fault.ConnectError{Status: resp.StatusCode, After: after}
}
