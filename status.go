package rebound

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hint"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/route"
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

// An outcome is what came of one attempt, of a request or in Do.
type outcome struct {
	exchange.Result
	Verdict
	from   *exchange.Exchange // nil if nothing was sent, and in Do
	target route.Target

	signal      hosts.Signal // what it shows of its host
	abandoned   bool         // it failed only in that we stopped waiting
	interrupted bool         // by the end of the caller's context
	unusable    bool         // its backend failed the handshake, and nothing was sent
	declined    bool         // it is a write, and got a 503 that came before any work
	applied     bool         // it is a write that failed, and may have run
	doubtful    bool         // it is a write whose refusal may be an earlier attempt's doing
	refused     bool         // the Limiter took it for a refusal
	provoked    bool         // and had brought that about
	late        bool         // it was due to be raced
	hedged      bool
}

func (o *outcome) succeeded() bool {
	return !o.Retry && o.Err == nil && (o.Response == nil || o.Response.StatusCode < http.StatusBadRequest)
}

// failure returns a failed outcome as an error.
func (o *outcome) failure() error {
	switch {
	case o.Err != nil:
		return o.Err
	case o.Response != nil:
		return fault.Status(o.Response.StatusCode)
	}
	return errRejected
}

// errRejected is the failure of a function that returned no error.
var errRejected = errors.New("the result was rejected by Classify")

// notHandled reports whether the response says that the server did no work.
func (o *outcome) notHandled() bool { return o.declined || safety.NotHandled(o.Response.StatusCode) }

// mayHaveRun reports whether a write failed in a way that leaves that open.
func (o *outcome) mayHaveRun() bool {
	switch {
	case o.Response == nil:
		return !o.Unprocessed
	case o.Repeated && !o.succeeded():
		return true
	case o.notHandled() || o.Response.StatusCode == http.StatusNotImplemented:
		return false
	}
	status := o.Response.StatusCode
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || o.Retry && !o.Safe
}

// settleSignal brings the signal into line with the final verdict, so that only
// what the policy retries takes a host down.
func (o *outcome) settleSignal() {
	switch {
	case o.Response == nil:
	case o.Response.StatusCode < http.StatusInternalServerError:
		if !o.Retry && o.signal == hosts.Nothing {
			o.signal = hosts.Answered
		}
	case o.Retry && o.faulty():
		o.signal = hosts.Failed
	default:
		o.signal = hosts.Nothing
	}
}

// faulty reports whether the outcome counts against its backend, whatever the policy.
func (o *outcome) faulty() bool {
	if o.Response != nil {
		return o.Response.StatusCode >= http.StatusInternalServerError && o.Response.StatusCode != http.StatusNotImplemented
	}
	return o.signal == hosts.Failed || o.signal == hosts.Refused || o.unusable
}

// answer returns what the outcome tells a Limiter, given whether it is worth a retry.
func (o *outcome) answer(retry bool) limit.Answer {
	switch {
	case o.Response == nil && (o.Unprocessed || fault.Dialing(o.Err)):
		return limit.Answer{Verdict: limit.Unsent}
	case o.Response == nil && o.signal == hosts.Failed:
		return limit.Answer{Verdict: limit.Failed}
	case o.Response == nil:
		return limit.Answer{}
	case hint.Cached(o.Response.Header):
		return limit.Answer{Verdict: limit.Unsent}
	}
	a := limit.Answer{Header: o.Response.Header, After: o.After}
	switch status := o.Response.StatusCode; {
	case status == http.StatusForbidden && hinted(a.Header):
		a.Verdict = limit.Refused // though no policy retries it
	case !retry && status == http.StatusTooManyRequests:
		a.Header = nil // no wait will help, whatever it says
	case !retry && status < http.StatusInternalServerError:
		a.Verdict = limit.Accepted
	case !retry:
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout:
		a.Verdict = limit.Failed
	case o.After > 0 || safety.Overloaded(status):
		a.Verdict = limit.Refused
	}
	return a
}

// classifiable reports whether Classify may change the verdict.
func (o *outcome) classifiable() bool {
	return !o.interrupted && !o.doubtful && (o.Response == nil || !safety.NeverRetried(o.Response.StatusCode))
}

// A classifier has the built-in rules for retrying and hedging. It keeps no state.
type classifier struct {
	extraStatuses    []int
	assumeIdempotent bool
	overheard        bool // a hook hears of successes
}

// judgeError judges an attempt that got no response. ended is why its caller has
// stopped waiting, if it has.
func (c *classifier) judgeError(o *outcome, req *http.Request, ended error) {
	o.Safe = o.Unprocessed || c.idempotent(req)
	if ended != nil {
		if o.interrupted = true; errors.Is(ended, context.DeadlineExceeded) {
			o.signal, o.abandoned = hosts.Failed, true // a black hole shows in no other way
		}
		return
	}
	// A failing request body can return the very errors that a network does.
	o.Retry = !o.BodyFailed && c.transient(o.Err)
	o.unusable = !o.BodyFailed && o.Safe && fault.Handshake(o.Err)
	if refused, ok := fault.ConnectStatus(o.Err); ok {
		o.After, o.signal = refused.After, statusSignal(refused.Status)
	} else if o.Retry && fault.TimedOut(o.Err) {
		o.signal = hosts.Failed
	} else if o.Retry {
		o.signal = hosts.Refused
	}
}

// judgeResponse judges an attempt that got one. maybeApplied speaks of the
// attempts before it.
func (c *classifier) judgeResponse(o *outcome, req *http.Request, maybeApplied bool) {
	status, header := o.Response.StatusCode, o.Response.Header
	o.signal, o.Retry = statusSignal(status), c.retriesStatus(status) && !forbidsRetry(header)
	if !o.Retry && status < http.StatusBadRequest && !c.overheard {
		return // nobody would read the rest
	}
	o.After, _ = RetryAfter(header, time.Now())
	turnedAway := o.notHandled() || o.Retry && invitesRetry(header)
	o.Safe = c.idempotent(req) || turnedAway && !o.Repeated // an answer speaks only of the last send
	switch {
	case !maybeApplied && !o.Repeated:
	case status == http.StatusConflict && safety.Keyed(req.Header):
		// An earlier attempt with this key is still running.
		o.Retry, o.Safe = !forbidsRetry(header), true
	case (status == http.StatusPreconditionFailed || status == http.StatusConflict) && safety.Conditional(req):
		o.doubtful = true
	}
}

func (c *classifier) retriesStatus(status int) bool {
	return statusSignal(status) != hosts.Nothing || slices.Contains(c.extraStatuses, status)
}

// statusSignal returns what the statuses that every policy retries show of a host.
func statusSignal(status int) hosts.Signal {
	switch status {
	case http.StatusTooManyRequests:
		return hosts.Limited
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return hosts.Failed
	}
	return hosts.Nothing
}

func hinted(h http.Header) bool {
	_, ok := RetryAfter(h, time.Now())
	return ok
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
func (c *classifier) idempotent(req *http.Request) bool {
	return c.assumeIdempotent || safety.Idempotent(req.Method, req.Header)
}

// transient reports whether err is known to be a fault that may pass.
func (c *classifier) transient(err error) bool {
	if final(err) {
		return false
	}
	if refused, ok := fault.ConnectStatus(err); ok {
		return c.retriesStatus(refused.Status)
	}
	// HTTP/2 can close the body along with one connection, and read it for the next.
	return fault.Transient(err) || errors.Is(err, replay.ErrStopped) || errors.Is(err, wire.ErrStopped)
}

// hedgeable reports whether two attempts of req can run at once without harm.
// PUT and DELETE cannot: a late twin could undo a newer write. Nor can a
// conditional write, whose twins would refuse each other.
func (c *classifier) hedgeable(req *http.Request) bool {
	if req.URL == nil || safety.Upgrade(req) || len(req.Trailer) > 0 || safety.HasBody(req) && req.GetBody == nil {
		return false
	}
	return plainRead(req.Method) || c.assumeIdempotent && !safety.Conditional(req)
}

// plainRead reports the methods that may be raced under any policy.
func plainRead(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, "QUERY":
		return true
	}
	return false
}
