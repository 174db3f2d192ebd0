package sender

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// parseProxy returns nil for an empty text. Its errors quote no password.
func parseProxy(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "":
		return nil, errors.New("expected [SCHEME://][USER:PASSWORD@]HOST[:PORT]")
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme):
		return nil, fmt.Errorf("the scheme is %q, not http, https, socks5 or socks5h", u.Scheme)
	case u.Port() == "" && u.Scheme != "https":
		u.Host = net.JoinHostPort(u.Hostname(), "1080") // as in curl
	}
	return u, nil
}

// proxyFor returns the proxy that req goes through, or nil.
func (o *Options) proxyFor(req *http.Request) (*url.URL, error) {
	switch {
	case o.socket != "":
		return nil, nil
	case !o.proxyGiven && variable(req.URL.Scheme+"_proxy") != "":
		return http.ProxyFromEnvironment(req)
	case exempt(strings.ToLower(req.URL.Hostname()), urls.Port(req.URL)):
		return nil, nil
	case o.proxyGiven:
		return o.proxy, nil
	}
	proxy, err := parseProxy(variable("all_proxy"))
	if err != nil {
		return nil, fmt.Errorf("ALL_PROXY: %w", err)
	}
	return proxy, nil
}

func variable(name string) string { return cmp.Or(os.Getenv(strings.ToUpper(name)), os.Getenv(name)) }

// exempt reports whether NO_PROXY covers a host. net/http applies that variable
// only to the proxies that it has read itself.
func exempt(host, port string) bool {
	ip, _ := netip.ParseAddr(host)
	for entry := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(variable("no_proxy")), ",", " ")) {
		if name, only, err := net.SplitHostPort(entry); err == nil && only == port {
			entry = name
		}
		network, _ := netip.ParsePrefix(entry)
		if entry == "*" || network.Contains(ip) || strings.HasSuffix("."+host, "."+strings.TrimLeft(entry, "*.")) {
			return true
		}
	}
	return false
}
