package recipes

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/rebound/rebound"
)

// RenewOn401 returns a client that replaces a token when the server rejects it.
// login returns a source that fetches a new token on first use, as clientcredentials' TokenSource does.
//
// The rejected calls share one new token, and are sent again after the usual
// wait, POSTs too. A token is replaced once a minute at most, so a 401 for the
// new one goes to the caller. A call with no retry left gets a 425.
func RenewOn401(p rebound.Policy, login func() oauth2.TokenSource) *http.Client {
	p.ExtraStatuses = append(slices.Clip(p.ExtraStatuses), http.StatusTooEarly)
	r := &renewer{next: new(rebound.Pool), login: login}
	r.current.Store(&session{tokens: login()})
	return &http.Client{Transport: &rebound.Transport{Base: r, Policy: p}}
}

type renewer struct {
	next    http.RoundTripper
	login   func() oauth2.TokenSource
	current atomic.Pointer[session]
}

type session struct {
	tokens  oauth2.TokenSource
	renewed time.Time
}

func (r *renewer) RoundTrip(req *http.Request) (*http.Response, error) {
	used := r.current.Load()
	resp, err := (&oauth2.Transport{Source: used.tokens, Base: r.next}).RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && time.Since(used.renewed) > time.Minute {
		r.current.CompareAndSwap(used, &session{r.login(), time.Now()})     // only the first call to notice succeeds
		resp.StatusCode, resp.Status = http.StatusTooEarly, "425 Too Early" // which says that no work was done
	}
	return resp, err
}
