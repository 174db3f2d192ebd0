package rebound

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/wire"
)

// A Verdict is the judgement on one attempt, which [Policy.Classify] may edit.
// A retry needs both Retry and Safe. Safe and After are filled in whatever the
// outcome, so setting Retry is all that it takes to retry something new.
type Verdict struct {
	Retry bool          // another attempt may succeed
	Safe  bool          // another attempt cannot apply a write twice
	After time.Duration // the least time to wait first
}

// statusVerdict is the built-in verdict on a response to req. declined says that
// the server did no work.
func (s *settings) statusVerdict(req *http.Request, resp *http.Response, declined bool) Verdict {
	retry := s.retriesStatus(resp.StatusCode) && !forbidsRetry(resp.Header)
	if !retry && resp.StatusCode < http.StatusBadRequest && !s.overheard {
		return Verdict{} // nobody would read the rest
	}
	after, _ := RetryAfter(resp.Header, time.Now())
	safe := s.idempotent(req) || declined || retry && invitesRetry(resp.Header)
	return Verdict{Retry: retry, Safe: safe, After: after}
}

func (s *settings) retriesStatus(status int) bool {
	return statusSign(status) != hosts.Nothing || slices.Contains(s.policy.ExtraStatuses, status)
}

// statusSign returns what the statuses that every policy retries show of a host.
func statusSign(status int) hosts.Sign {
	switch status {
	case http.StatusTooManyRequests:
		return hosts.Limited
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return hosts.Failed
	}
	return hosts.Nothing
}

func forbidsRetry(h http.Header) bool {
	return strings.EqualFold(h.Get("X-Should-Retry"), "false") ||
		strings.EqualFold(h.Get("Stripe-Should-Retry"), "false")
}

// invitesRetry reports a server's word that the request can be sent again.
func invitesRetry(h http.Header) bool {
	return strings.EqualFold(h.Get("X-Should-Retry"), "true")
}

// idempotent reports whether req can be sent again even if it was applied.
func (s *settings) idempotent(req *http.Request) bool {
	return s.policy.AssumeIdempotent || safety.Idempotent(req.Method, req.Header)
}

// transient reports whether err is known to be a passing fault.
func (s *settings) transient(err error) bool {
	if final(err) {
		return false
	}
	if refused, ok := fault.ConnectStatus(err); ok {
		return s.retriesStatus(refused.Status)
	}
	// HTTP/2 can close the body along with one connection, and read it for the next.
	return fault.Passing(err) || errors.Is(err, replay.ErrStopped) || errors.Is(err, wire.ErrStopped)
}
