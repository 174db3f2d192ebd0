// Package sender makes single attempts, underneath the retries. It connects as
// the flags say, sends a request as it was typed, and notes what happened.
package sender

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/flags"
)

// Options are the flags about connections.
type Options struct {
	Verbose       bool
	CurlVariables bool // HTTP_PROXY is ignored, and localhost is a host like any other

	insecure          bool
	cacert, cert, key string
	minTLS            uint16
	http1             bool

	proxy           *url.URL // nil with proxyGiven: none at all
	proxyGiven      bool
	noProxy         *string             // in the place of no_proxy; nil if not given
	pins            map[string][]string // host:port, to the addresses to dial for it
	socket          string
	network         string // tcp4 or tcp6, if only one may be used
	connectTimeout  time.Duration
	denied          map[string]bool // schemes
	deniedRedirects map[string]bool // and those that only a redirect may not use
}

// Define adds the flags to f.
func (o *Options) Define(f *flags.Set) {
	f.BoolVarP(&o.Verbose, "verbose", "v", false, "")
	f.BoolVarP(&o.insecure, "insecure", "k", false, "")
	f.Func("cacert", "", flags.OnePath(&o.cacert))
	f.StringVarP(&o.cert, "cert", "E", "", "")
	f.StringVar(&o.key, "key", "", "")
	f.Switch("tlsv1", "1", func() { o.minTLS = 0 }) // which leaves Go's own minimum
	f.Switch("tlsv1.2", "", func() { o.minTLS = tls.VersionTLS12 })
	f.Switch("tlsv1.3", "", func() { o.minTLS = tls.VersionTLS13 })
	f.BoolVar(&o.http1, "http1.1", false, "")

	f.FuncP("proxy", "x", "", func(text string) (err error) {
		o.proxyGiven = true
		o.proxy, err = parseProxy(text)
		return err
	})
	f.Func("noproxy", "", func(list string) error {
		o.noProxy = &list
		return nil
	})
	f.Func("resolve", "", o.addPin)
	f.Func("unix-socket", "", flags.OnePath(&o.socket))
	f.Switch("ipv4", "4", func() { o.network = "tcp4" })
	f.Switch("ipv6", "6", func() { o.network = "tcp6" })
	f.Func("connect-timeout", "", flags.Into(&o.connectTimeout, flags.CurlLimit))
	f.Func("proto", "", flags.Into(&o.denied, parseProto))
	f.Func("proto-redir", "", flags.Into(&o.deniedRedirects, parseProto))
}

var protoEntry = regexp.MustCompile(`^([-+=]?)([a-z0-9]+)$`)

// parseProto returns the schemes that a list such as =https or -all,+https
// rules out. Other protocols may be named, as they may for a curl without them.
func parseProto(text string) (map[string]bool, error) {
	denied := map[string]bool{}
	for entry := range strings.SplitSeq(strings.ToLower(text), ",") {
		m := protoEntry.FindStringSubmatch(entry)
		if m == nil {
			return nil, fmt.Errorf("%q is not a protocol such as https, =https or -http", entry)
		}
		for _, scheme := range []string{"http", "https"} {
			if m[2] == scheme || m[2] == "all" {
				denied[scheme] = m[1] == "-"
			} else if m[1] == "=" {
				denied[scheme] = true
			}
		}
	}
	return denied, nil
}
