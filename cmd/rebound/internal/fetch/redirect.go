package fetch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

const (
	defaultRedirects = 50 // as in curl

	// A redirect that asks for a wait of minPoll or more is a poll. The budget
	// is meant to end those, and maxPolls does if there is none.
	minPoll  = time.Second
	maxPolls = 10_000

	// These bound the reading of a redirect's body, which only saves a connection.
	maxDrain  = 64 << 10
	drainTime = 100 * time.Millisecond
)

// follow returns the first response that is not a redirect to follow.
func (t *transfer) follow(ctx context.Context) (*http.Response, error) {
	for polls := 0; ; t.result.Redirects++ {
		resp, err := t.send(ctx)
		if err != nil || t.stopped.Load() != nil || !isRedirect(resp) {
			return resp, err
		}
		t.sent.Store(false)
		if t.plainWrite && (resp.StatusCode == http.StatusFound || resp.StatusCode == http.StatusSeeOther) {
			t.applied = true
		}
		next, err := t.hop.redirected(resp)
		t.result.RedirectURL = resp.Header.Get("Location") // may be an app's, as after a login
		if err == nil {
			t.result.RedirectURL = urls.WithFragment(next.target)
		}
		if !t.hop.follow && t.readsStatus() {
			return resp, nil
		}
		drain(resp.Body)
		status := console.StatusText(resp)
		switch {
		case err != nil:
			return nil, urlCode(err).Mark(fmt.Errorf("%s redirects to a bad URL: %w", status, err))
		case !t.hop.follow:
			return nil, fmt.Errorf("%s redirects to %s://%s; add -L to follow it", status, next.target.Scheme, next.target.Host)
		case t.result.Redirects-polls == t.maxRedirects || polls == maxPolls:
			return nil, exit.CurlTooManyRedirects.Mark(fmt.Errorf("still redirected after %d redirects", t.result.Redirects))
		}
		if err := t.sender.CheckRedirect(next.target); err != nil {
			return nil, err
		}
		t.result.Redirecting += time.Since(t.began)

		// A quota's reset is left out: it concerns this server, and not the next.
		wait, _ := rebound.RetryAfter(http.Header{"Retry-After": resp.Header["Retry-After"], "Date": resp.Header["Date"]}, time.Now())
		if wait > 0 {
			t.began = time.Now()
			cause := fmt.Sprintf("%s asks for a wait of %v", status, console.Rounded(wait))
			if reason := t.limits.forbids(ctx, wait, false); reason != "" {
				e := rebound.Event{Reason: reason, Attempt: t.result.Redirects + 1, Elapsed: t.limits.used()}
				return nil, exit.CurlTimedOut.Mark(t.limits.gaveUp(cause, e))
			}
			t.out.Note(cause)
			sleep(ctx, wait)
		}
		if wait >= minPoll {
			polls++
		}
		t.hop, t.result.RedirectURL = next, ""
	}
}

func drain(body io.ReadCloser) {
	defer body.Close()
	defer time.AfterFunc(drainTime, func() { _ = body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, maxDrain)
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified && resp.Header.Get("Location") != ""
}

// redirected returns the hop that resp leads to. Where curl would repeat the
// method of -X without its body, this sends either all of the request or a GET:
// an empty PUT erases, and a second POST duplicates.
func (h hop) redirected(resp *http.Response) (next hop, err error) {
	next = h
	// Only the hop before is kept, or a long poll would hold all of its answers.
	issuer := *resp.Request
	issuer.Response = nil
	next.via = &http.Response{StatusCode: resp.StatusCode, Header: resp.Header, Body: http.NoBody, Request: &issuer}
	if next.target, err = urls.Resolve(h.target, resp.Header.Get("Location")); err != nil {
		return next, err
	}
	var get bool
	switch resp.StatusCode {
	case http.StatusMovedPermanently:
		get = h.verb == http.MethodPost && h.method == ""
	case http.StatusFound: // many servers answer a POST with 302 once they have done the work
		get = h.verb == http.MethodPost
	case http.StatusSeeOther:
		get = h.verb != http.MethodHead
	}
	if get {
		next.verb, next.body = http.MethodGet, nil
	}
	return next, nil
}
