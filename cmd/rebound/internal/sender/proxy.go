package sender

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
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
	// A / ? or # in a password ends the host early, and leaves the @ behind it.
	case err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return nil, errors.New("expected [SCHEME://][USER:PASSWORD@]HOST[:PORT], with USER and PASSWORD percent-encoded")
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme):
		return nil, fmt.Errorf("the scheme is %q, not http, https, socks5 or socks5h", u.Scheme)
	case u.Port() == "" && u.Scheme != "https":
		u.Host = net.JoinHostPort(u.Hostname(), "1080") // as in curl
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); errors.Is(err, strconv.ErrRange) {
		return nil, errors.New("the port is above 65535")
	}
	return u, nil
}

// proxyFor returns the proxy that req goes through, or nil.
func (o *Options) proxyFor(req *http.Request) (*url.URL, error) {
	switch {
	case o.socket != "" || o.exempt(strings.ToLower(req.URL.Hostname()), urls.Port(req.URL)):
		return nil, nil
	case o.proxyGiven:
		return o.proxy, nil
	}
	name, text := variable(req.URL.Scheme + "_proxy")
	forScheme := text != "" && (name != "HTTP_PROXY" || !o.CurlVariables)
	if !forScheme {
		name, text = variable("all_proxy")
	}
	proxy, err := parseProxy(text)
	switch {
	case err != nil: // net/http would go direct, or take a piece of the text for the host
		return nil, fmt.Errorf("%s: %w", name, err)
	case forScheme && !o.CurlVariables:
		return http.ProxyFromEnvironment(req)
	}
	return proxy, nil
}

// CheckProxy returns an error if u's proxy is named by a bad variable.
func (s *Sender) CheckProxy(u *url.URL) error {
	_, err := s.options.proxyFor(&http.Request{URL: u})
	return exit.CurlResolveProxy.Mark(err)
}

// variable returns the spelling that counts, and its value. As in curl, lower
// case wins.
func variable(lower string) (name, value string) {
	if value = strings.TrimSpace(os.Getenv(lower)); value != "" {
		return lower, value
	}
	name = strings.ToUpper(lower)
	return name, strings.TrimSpace(os.Getenv(name))
}

// settleVariables makes net/http, which prefers upper case, read what variable does.
func (o *Options) settleVariables() {
	for _, name := range []string{"http_proxy", "https_proxy"} {
		_, value := variable(name)
		_ = os.Setenv(strings.ToUpper(name), value) // it came from the environment, so it is valid there
	}
	_ = os.Setenv("no_proxy", o.noProxyList()) // which net/http reads if the other is empty
	_ = os.Setenv("NO_PROXY", o.noProxyList())
}

func (o *Options) noProxyList() string {
	if o.noProxy != nil {
		return *o.noProxy
	}
	_, list := variable("no_proxy")
	return list
}

// exempt reports whether --noproxy or no_proxy covers a host. net/http applies
// that variable only to the proxies that it has read itself.
func (o *Options) exempt(host, port string) bool {
	ip, _ := netip.ParseAddr(host)
	for entry := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(o.noProxyList()), ",", " ")) {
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
