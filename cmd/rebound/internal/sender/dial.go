package sender

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/internal/pool"
	"github.com/rebound/rebound/internal/span"
)

var pinEntry = regexp.MustCompile(`^\+?(\[[^\]]+\]|[^-:][^:]*):(\d+):(.+)$`)

// addPin reads HOST:PORT:ADDRESS[,ADDRESS...]. curl's leading +, which lets
// an entry expire, changes nothing in a run with one URL.
func (o *Options) addPin(text string) error {
	m := pinEntry.FindStringSubmatch(text)
	if m == nil {
		return fmt.Errorf("%q is not HOST:PORT:ADDRESS", text)
	}
	var addresses []string
	for address := range strings.SplitSeq(m[3], ",") {
		ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
		if err != nil {
			return fmt.Errorf("%q is not an IP address", address)
		}
		addresses = append(addresses, net.JoinHostPort(ip.String(), m[2]))
	}
	if o.pins == nil {
		o.pins = map[string][]string{}
	}
	o.pins[strings.ToLower(m[1])+":"+m[2]] = addresses
	return nil
}

// setDialer makes base connect where the flags say.
func (o *Options) setDialer(base *http.Transport) {
	dial := base.DialContext
	if o.connectTimeout > 0 {
		// The attempt's own timeout comes first. These end what it leaves behind.
		limit := span.Add(o.connectTimeout, time.Second)
		dial, base.TLSHandshakeTimeout = (&net.Dialer{Timeout: limit}).DialContext, limit
	}
	base.DialContext = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		if o.socket != "" {
			return dial(ctx, "unix", o.socket)
		}
		network = cmp.Or(o.network, network)
		_, port, _ := net.SplitHostPort(address)
		pinned := o.pins[strings.ToLower(address)]
		if pinned == nil {
			pinned = o.pins["*:"+port]
		}
		if pinned == nil {
			return dial(ctx, network, address)
		}
		for _, address := range pinned {
			if conn, err = dial(ctx, network, address); err == nil {
				break
			}
		}
		return conn, err
	}
}

// steered lets a retry go to another of a host's addresses, unless the flags say
// where to connect. base may be changed until the first request.
func (o *Options) steered(base *http.Transport) http.RoundTripper {
	if o.socket != "" || o.pins != nil {
		return pool.NewGuard(base)
	}
	return &rebound.Pool{Base: base}
}

// A connectTimeout is --connect-timeout running out. Like any timeout it is retried.
type connectTimeout time.Duration

func (t connectTimeout) Error() string {
	return fmt.Sprintf("--connect-timeout of %v exceeded", time.Duration(t))
}

func (connectTimeout) Timeout() bool { return true }

// limitConnecting ends the context unless a connection is ready within limit:
// name lookup, proxy and handshake included. The caller ends ctx in any case.
func limitConnecting(ctx context.Context, limit time.Duration) (_ context.Context, stop func() bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(connectTimeout(limit)) })
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { timer.Stop() }}
	return httptrace.WithClientTrace(ctx, trace), timer.Stop
}
