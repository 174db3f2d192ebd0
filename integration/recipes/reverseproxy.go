package recipes

import (
	"net/http/httputil"
	"net/url"

	"github.com/rebound/rebound"
)

// NewReverseProxy forwards requests to upstream, with retries.
//
// A client is waiting, so give p few attempts and a short BaseDelay. Upgrades
// pass through, and a download that the upstream cuts is resumed.
func NewReverseProxy(p rebound.Policy, upstream *url.URL) *httputil.ReverseProxy {
	p.MaxBufferedBody = 1 << 20      // each upload in flight can hold this much
	p.StallTimeout = rebound.NoLimit // a quiet stream ends when its client leaves
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: rebound.NewClient(p).Transport,
	}
}
