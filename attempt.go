package rebound

import (
	"context"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/pool"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/route"
	"github.com/rebound/rebound/internal/safety"
)

// Attempt returns the number of the attempt that ctx belongs to, from 1: in
// the requests that a Transport's Base sees, and in the function that [Do]
// runs. Elsewhere it returns 0.
func Attempt(ctx context.Context) int {
	n, _ := ctx.Value(exchange.NumberKey{}).(int)
	return n
}

// An attempt is an exchange, with its permit and outcome. It lasts until its
// response body has been read or closed.
type attempt struct {
	outcome
	exchange exchange.Exchange
	req      *http.Request // the exchange's copy
	permit   *limit.Permit // nil without a Limiter
}

func (a *attempt) open(r *retrier, number int, hedge bool) {
	a.hedged, a.steering().Balance = hedge, r.policy.Balance
	a.exchange.Open(&r.exchange, &r.budget, number, hedge)
	if !r.resuming() { // which has to keep each byte that it gets
		a.exchange.Buffer(r.policy.MaxBufferedResponse)
	}
}

// aim gives the attempt its own copy of req, for the target.
func (a *attempt) aim(req *http.Request, to route.Target) {
	a.req, a.target = a.exchange.Prepare(req), to
	to.Move(a.req)
	a.from, a.steering().Host = &a.exchange, a.req.URL.Host
}

// send calls base. The response is put in the terms of the caller's request.
func (a *attempt) send(base http.RoundTripper, body *replay.Body, callers *http.Request, now time.Time) {
	if a.permit != nil {
		a.exchange.WhenOver(a.permit)
	}
	a.target.AddInFlight(1)
	defer a.target.AddInFlight(-1)
	a.Result = a.exchange.Send(base, body, now)
	if a.abandoned = a.TimedOut; a.Response != nil {
		a.Response.Request = callers
		a.target.MoveBack(a.Response, a.req.URL)
	}
}

func (a *attempt) steering() *pool.Steering { return a.exchange.Steering() }

// sameBackend reports whether two attempts went to one endpoint and address.
func (a *attempt) sameBackend(b *attempt) bool {
	return a.target.Entry() == b.target.Entry() && a.steering().Addr() == b.steering().Addr()
}

// sent tells an attempt from a refusal, and from the break that a resume starts with.
func (a *attempt) sent() bool { return a.exchange.Opened() }

// judge fills in the outcome of a finished attempt.
func (a *attempt) judge(r *retrier) {
	write := !safety.ReadOnly(r.req.Method)
	if a.Err != nil {
		r.classifier.judgeError(&a.outcome, r.req, r.budget.Ended())
	} else {
		a.declined = write && a.Response.StatusCode == http.StatusServiceUnavailable && a.declinedWith503()
		r.classifier.judgeResponse(&a.outcome, r.req, r.maybeApplied)
	}
	a.applied = write && a.mayHaveRun()
	if r.policy.Classify != nil && a.classifiable() {
		a.classify(r)
		a.applied = write && a.mayHaveRun()
	}
	a.settleSignal()
	a.reportToLimiter(a.Retry)
}

// declinedWith503 looks into a 503 for whether it came before a write's work.
func (a *attempt) declinedWith503() bool {
	u := safety.Unavailable{Response: a.Response, Delay: a.Took - a.exchange.UploadTime(), Hinted: hinted(a.Response.Header)}
	u.Page, u.Seen = a.exchange.Peek(safety.PageSize)
	return u.Declined()
}

// classify lets the policy edit the verdict, and look into the response's body.
func (a *attempt) classify(r *retrier) {
	e := r.event(&a.outcome)
	if resp := e.Response; resp != nil {
		preview := a.exchange.Preview()
		body := resp.Body
		defer func() { resp.Body = body }()
		resp.Body = preview
	}
	r.policy.Classify(e, &a.Verdict)
}

// report tells its host and its address what a judged attempt shows of them, and
// the call of any change that comes of it.
func (a *attempt) report(r *retrier, to *route.Route) {
	result := a.hostResult(r)
	if result.Unanswered {
		r.idle.Suspect()
	}
	addresses := a.steering().Done(pool.Outcome{
		Began: a.Began, Answered: a.signal == hosts.Answered,
		Failed: result.Faulty, Transient: a.Retry || a.abandoned || a.unusable, TimedOut: result.Unanswered,
	})
	host, moved := to.Done(a.target, result, a.Retry, a.After)
	if to.Several() {
		to.Demote(a.target, a.permit.Paused()) // a spent quota too
	}
	if moved {
		r.changed(healthChange(endpoint.Host(a.req.URL), "", host))
	}
	for _, address := range addresses {
		r.changed(healthChange(endpoint.Host(a.req.URL), address.Addr, address.Transition))
	}
}

// hostResult returns what a judged attempt shows of its host.
func (a *attempt) hostResult(r *retrier) hosts.Result {
	result := hosts.Result{
		Signal: a.signal, Began: a.Began, Took: a.Took, Responded: a.Response != nil,
		Abandoned: a.abandoned, Probe: a.target.Probe, Retired: a.req.Close, Faulty: a.faulty(),
	}
	// Unless hedges were asked for, a host that is slow or gone soon gets none.
	result.EarnsHedge = r.attempts == 1 && !a.hedged && (r.routing.Hedge || a.signal == hosts.Answered && !a.late)
	if a.signal != hosts.Answered {
		result.Caller.Timeout, result.Shared = r.timeout(a.Began), a.Response == nil || a.Response.ProtoMajor > 1
		result.Unanswered = a.Response == nil && a.signal == hosts.Failed && (a.interrupted || fault.TimedOut(a.Err))
	}
	return result
}

// reportToLimiter is given whether the outcome is worth a retry.
func (a *attempt) reportToLimiter(retry bool) {
	if a.permit != nil {
		answer := a.answer(retry)
		a.refused, a.provoked = answer.Verdict == limit.Refused, a.permit.Report(answer)
	}
}

// pauseCovers reports whether the attempt got a hint of at least d, and the Limiter
// holds its requests until that is over.
func (a *attempt) pauseCovers(d time.Duration) bool {
	paused := a.permit.Paused()
	return paused > 0 && a.After >= d && paused >= a.After-(time.Since(a.Began)-a.Took)
}

// discard ends an attempt whose response, if it has one, goes to nobody. a may be nil.
func (a *attempt) discard() {
	if a != nil {
		a.exchange.Discard()
		a.permit.Release()
	}
}
