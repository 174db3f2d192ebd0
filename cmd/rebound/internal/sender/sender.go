package sender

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
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// A Sender is the Base of the command's Transport.
type Sender struct {
	options   *Options
	out       *console.Console
	spellings map[string]string // of header names, by their canonical form

	pool      http.RoundTripper
	anonymous http.RoundTripper // has no client certificate
	badBundle error             // matters only to a URL with https

	latest atomic.Pointer[Record]
}

// New sets up pool as the flags say.
func New(pool *http.Transport, o *Options, spellings map[string]string, out *console.Console) (*Sender, error) {
	pool.DisableCompression = true // or a .tar.gz could arrive unpacked
	o.settleVariables()
	pool.Proxy = o.proxyFor
	if o.http1 {
		pool.Protocols = new(http.Protocols)
		pool.Protocols.SetHTTP1(true)
	}
	o.setDialer(pool)
	s := &Sender{options: o, out: out, spellings: spellings}
	return s, s.setTLS(pool)
}

// Fork returns a Sender on the same connections, for requests that run beside those of s.
func (s *Sender) Fork(spellings map[string]string) *Sender {
	return &Sender{options: s.options, out: s.out, spellings: spellings, pool: s.pool, anonymous: s.anonymous, badBundle: s.badBundle}
}

type anonymousKey struct{}

// Anonymous returns a context whose requests present no client certificate.
func Anonymous(ctx context.Context) context.Context {
	return context.WithValue(ctx, anonymousKey{}, true)
}

// Check returns an error if nothing may be sent to u.
func (s *Sender) Check(u *url.URL) error {
	switch {
	case s.options.denied[u.Scheme]:
		return exit.CurlUnsupportedProtocol.Mark(fmt.Errorf("--proto does not allow %s", u.Scheme))
	case u.Scheme == "https" && s.badBundle != nil:
		return exit.CurlCACertFile.Mark(errors.New(s.badBundle.Error())) // no usage error: a redirect can lead here
	}
	return s.CheckProxy(u)
}

// CheckRedirect returns an error if no redirect may lead to u.
func (s *Sender) CheckRedirect(u *url.URL) error {
	if s.options.deniedRedirects[u.Scheme] {
		return exit.CurlUnsupportedProtocol.Mark(fmt.Errorf("--proto-redir does not allow %s", u.Scheme))
	}
	return nil
}

// TakeRecord returns the record of the latest attempt since it was last called,
// or nil.
func (s *Sender) TakeRecord() *Record { return s.latest.Swap(nil) }

// RoundTrip makes one attempt.
func (s *Sender) RoundTrip(req *http.Request) (*http.Response, error) {
	pool, ctx := s.pool, req.Context()
	if ctx.Value(anonymousKey{}) != nil {
		pool = s.anonymous
	}
	record := &Record{Start: time.Now(), req: req}
	if s.options.Verbose {
		record.out = s.out
	}
	s.latest.Store(record)
	ctx = httptrace.WithClientTrace(ctx, record.trace())
	if limit := s.options.connectTimeout; limit > 0 {
		var stop func() bool
		ctx, stop = limitConnecting(ctx, limit)
		defer stop()
	}
	resp, err := pool.RoundTrip(s.asTyped(req.Clone(ctx)))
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
func (s *Sender) asTyped(req *http.Request) *http.Request {
	for name, typed := range s.spellings {
		if values, ok := req.Header[name]; ok && !slices.Contains(actedOn, name) {
			delete(req.Header, name)
			req.Header[typed] = values
		}
	}
	if path := urls.Path(req.URL); path != req.URL.EscapedPath() {
		proxy, _ := s.options.proxyFor(req) // the pool reports the error
		if strings.HasPrefix(path, "//") || req.URL.Scheme == "http" && proxy != nil && strings.HasPrefix(proxy.Scheme, "http") {
			path = "//" + req.URL.Host + path // sent as a whole URL
		}
		req.URL.Opaque = path
	}
	return req
}
