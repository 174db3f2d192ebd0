package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// A Wire is the Base of the command's Transport.
type Wire struct {
	options   *Options
	out       *console.Console
	spellings map[string]string // of header names, by their canonical form

	pool      *http.Transport
	anonymous *http.Transport // has no client certificate
	badBundle error           // matters only to a URL with https

	latest atomic.Pointer[Record]
}

// New sets up pool as the flags say.
func New(pool *http.Transport, o *Options, spellings map[string]string, out *console.Console) (*Wire, error) {
	pool.DisableCompression = true // or a .tar.gz could arrive unpacked
	pool.Proxy = o.proxyFor
	if o.http1 {
		pool.Protocols = new(http.Protocols)
		pool.Protocols.SetHTTP1(true)
	}
	o.setDialer(pool)
	w := &Wire{options: o, out: out, spellings: spellings, pool: pool}
	return w, w.setTLS()
}

type anonymousKey struct{}

// Anonymous returns a context whose requests present no client certificate.
func Anonymous(ctx context.Context) context.Context {
	return context.WithValue(ctx, anonymousKey{}, true)
}

// Check returns an error if nothing may be sent to u.
func (w *Wire) Check(u *url.URL) error {
	switch {
	case w.options.denied[u.Scheme]:
		return fmt.Errorf("--proto does not allow %s", u.Scheme)
	case u.Scheme == "https" && w.badBundle != nil:
		return errors.New(w.badBundle.Error()) // no usage error: a redirect can lead here
	}
	return nil
}

// TakeRecord returns the record of the latest attempt since it was last called,
// or nil.
func (w *Wire) TakeRecord() *Record { return w.latest.Swap(nil) }

// RoundTrip makes one attempt.
func (w *Wire) RoundTrip(req *http.Request) (*http.Response, error) {
	pool, ctx := w.pool, req.Context()
	if ctx.Value(anonymousKey{}) != nil {
		pool = w.anonymous
	}
	record := &Record{Start: time.Now(), req: req}
	if w.options.Verbose {
		record.out = w.out
	}
	w.latest.Store(record)
	ctx = httptrace.WithClientTrace(ctx, record.trace())
	if limit := w.options.connectTimeout; limit > 0 {
		var stop func() bool
		ctx, stop = limitConnecting(ctx, limit)
		defer stop()
	}
	resp, err := pool.RoundTrip(w.asTyped(req.Clone(ctx)))
	record.wroteHead() // over HTTP/2 the answer can overtake that hook
	var late connectTimeout
	switch {
	case err == nil:
		record.answered(resp)
	case errors.As(context.Cause(ctx), &late):
		err = late
	}
	return resp, err
}

// actedOn are the headers that net/http has to find, under their canonical names.
var actedOn = []string{"Connection", "Expect", "Proxy-Authorization", "Trailer", "Upgrade", "User-Agent"}

// asTyped undoes what package http and the retries need to have in their own
// form: the case of header names, and a path's stray % signs.
func (w *Wire) asTyped(req *http.Request) *http.Request {
	for name, typed := range w.spellings {
		if values, ok := req.Header[name]; ok && !slices.Contains(actedOn, name) {
			delete(req.Header, name)
			req.Header[typed] = values
		}
	}
	if path := urls.Path(req.URL); path != req.URL.EscapedPath() {
		proxy, _ := w.options.proxyFor(req) // the pool reports the error
		if strings.HasPrefix(path, "//") || req.URL.Scheme == "http" && proxy != nil && strings.HasPrefix(proxy.Scheme, "http") {
			path = "//" + req.URL.Host + path // sent as a whole URL
		}
		req.URL.Opaque = path
	}
	return req
}
