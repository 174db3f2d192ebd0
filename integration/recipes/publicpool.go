package recipes

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/rebound/rebound"
)

// PublicPool refuses to connect to a private address. It uses no proxy, which would hide the address.
//
// Use it as Base for URLs that come from users. A refused address is not
// retried. Add any other range that leads into your network, such as a NAT64
// prefix.
func PublicPool() *rebound.Pool {
	dialer := &net.Dialer{Timeout: 30 * time.Second, Control: refusePrivate}
	return &rebound.Pool{Base: &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
		MaxIdleConns: 500, IdleConnTimeout: 90 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
	}}
}

var (
	errPrivate = errors.New("the address is not public")
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
)

// refusePrivate runs for each connection, after the name has been resolved.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if ip := to.Addr().Unmap(); err != nil || !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip) {
		return errPrivate
	}
	return nil
}
