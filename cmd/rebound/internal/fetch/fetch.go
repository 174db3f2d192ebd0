// Package fetch is `rebound [flags] URL`.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

const (
	maxRedirects = 50 // as in curl

	// These bound the reading of an error's body.
	maxExcerpt  = 1 << 10
	excerptTime = 500 * time.Millisecond
)

// A fetch is one run of `rebound [flags] URL`.
type fetch struct {
	out       *console.Console
	transport *rebound.Transport
	hop       hop
	cancel    context.CancelFunc // ends the requests

	gaveUp  *rebound.Event
	sent    atomic.Bool // a plain write has left, and the server has not turned it down
	applied bool        // one was answered with the way to its result
}

func Run(ctx context.Context, out *console.Console, args []string) error {
	o, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	if o.maxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.maxTime, exit.Failf(exit.Temporary, "-m of %v exceeded", o.maxTime))
		defer cancel()
	}
	f := &fetch{out: out}
	defer out.EndMeter()
	var store spool.Spool
	defer store.Close()

	// All that can be wrong locally is found before anything is sent.
	var dst *output.Destination
	err = exit.UnlessEnded(ctx, func() (err error) {
		if f.transport, err = newTransport(f.hooked(o.policy), o.cacert); err != nil {
			return err
		}
		if dst, err = output.Find(o.output); err != nil {
			return err
		}
		f.hop, err = firstHop(o, &store)
		return err
	})
	if err != nil {
		return err
	}
	if err := dst.Begin(); err != nil {
		return err
	}
	defer dst.Abandon()

	err = f.transfer(ctx, dst)
	if err != nil && err.Error() != "" && (f.sent.Load() || f.applied) {
		return exit.Failf(exit.MaybeApplied, "%v; the write may have been applied, so it was not repeated"+
			" (if repeating it is safe, add --idempotent or an Idempotency-Key header)", err)
	}
	return err
}

func (f *fetch) hooked(policy rebound.Policy) rebound.Policy {
	policy.OnRetry = func(e rebound.Event) {
		f.sent.Store(false) // or there would be no retry
		cause := console.ErrorText(e.Err)
		if e.Response != nil {
			cause = console.StatusText(e.Response)
		}
		f.out.Retrying(e, cause)
	}
	policy.OnGiveUp = func(e rebound.Event) { f.gaveUp = &e }
	return policy
}

func (f *fetch) transfer(ctx context.Context, dst *output.Destination) error {
	ctx, f.cancel = context.WithCancel(ctx)
	defer f.cancel()
	resp, err := f.follow(ctx)
	if err != nil {
		return err
	}
	switch {
	case f.gaveUp == nil && resp.StatusCode/100 == 2:
		return f.download(ctx, resp, dst)
	case f.gaveUp == nil && resp.StatusCode == http.StatusNotModified:
		return nil // the file of -o is the one that is still good
	}
	return f.statusFailure(resp)
}

// follow returns the first response that is not a redirect.
func (f *fetch) follow(ctx context.Context) (*http.Response, error) {
	start := time.Now()
	for redirects := 0; ; redirects++ {
		resp, err := f.send(ctx)
		if err != nil {
			return nil, f.transferFailure(ctx, exit.Permanent, err)
		}
		if f.gaveUp != nil || !isRedirect(resp) {
			return resp, nil
		}
		_ = resp.Body.Close()
		f.sent.Store(false)
		next, err := f.hop.redirected(resp)
		if f.hop.plainWrite() && (resp.StatusCode == http.StatusFound || resp.StatusCode == http.StatusSeeOther) {
			f.applied = true
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s redirects to a bad URL: %w", console.StatusText(resp), err)
		case !f.hop.follow:
			return nil, fmt.Errorf("%s redirects to %s://%s; add -L to follow it", console.StatusText(resp), next.target.Scheme, next.target.Host)
		case redirects == maxRedirects:
			return nil, fmt.Errorf("still redirected after %d redirects", maxRedirects)
		}
		f.hop = next
		if budget := next.policy.Budget; budget != 0 && budget != rebound.NoLimit {
			left := max(console.Rounded(budget-time.Since(start)), time.Millisecond)
			ctx = rebound.WithPolicy(ctx, func(p *rebound.Policy) { p.Budget = left })
		}
	}
}

func (f *fetch) send(ctx context.Context) (*http.Response, error) {
	if f.hop.plainWrite() {
		// The Reason cannot tell: a clock that cuts a write short takes its place.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { f.sent.Store(true) },
		})
	}
	return f.transport.RoundTrip(f.hop.request(ctx, f.out))
}

func (f *fetch) download(ctx context.Context, resp *http.Response, dst *output.Destination) error {
	f.out.EndMeter()
	body := &meteredAnswer{Reader: resp.Body, report: func(int64) {}}
	if !dst.IsTerminal() {
		body.report = f.out.Meter("receiving", resp.ContentLength)
	}
	err := dst.Receive(ctx, body)
	var broken output.ReadError
	if errors.As(err, &broken) {
		// Even a resource that changed half-way can be had by starting over.
		return fmt.Errorf("the answer broke off after %d bytes: %w", body.position, f.transferFailure(ctx, exit.Temporary, broken.Err))
	}
	return err
}

// transferFailure describes an error of the Transport. The code is for one
// that the retries did not give up on.
func (f *fetch) transferFailure(ctx context.Context, code int, err error) error {
	var spent *rebound.Error
	switch {
	case errors.As(err, &spent) && f.gaveUp != nil:
		return f.spent(console.ErrorText(spent.Err))
	case ctx.Err() != nil:
		code = exit.Temporary
	}
	return exit.Failf(code, "%s", console.ErrorText(err))
}

func (f *fetch) statusFailure(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusBadGateway, http.StatusGatewayTimeout: // a proxy cannot know what became of a write
	default:
		if f.gaveUp == nil || f.gaveUp.Reason != rebound.ReasonUnsafe {
			f.sent.Store(false)
		}
	}
	text := console.StatusText(resp)
	defer time.AfterFunc(excerptTime, func() { f.cancel(); _ = resp.Body.Close() }).Stop()
	excerpt, _ := io.ReadAll(io.LimitReader(resp.Body, maxExcerpt)) // what came before an error still helps
	if words := strings.Fields(string(excerpt)); len(words) > 0 {
		text += ": " + strings.Join(words, " ")
	}
	if len(excerpt) == maxExcerpt {
		text += "..."
	}
	if f.gaveUp != nil {
		return f.spent(text)
	}
	return errors.New(text)
}

// spent is the failure of a request that might have passed with more retries.
func (f *fetch) spent(cause string) error {
	if f.sent.Load() {
		return exit.Failf(exit.MaybeApplied, "%s", cause) // more time would not have brought a retry
	}
	return exit.Failf(exit.Temporary, "%s; %s", cause, console.GaveUp(*f.gaveUp))
}

// A meteredAnswer is a response body that reports its progress, and whose
// errors can be told from those of writing it.
type meteredAnswer struct {
	io.Reader
	position int64
	report   func(position int64)
}

func (a *meteredAnswer) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	a.position += int64(n)
	a.report(a.position)
	if err != nil && err != io.EOF {
		err = output.ReadError{Err: err}
	}
	return n, err
}
