package rebound

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/backoff"
	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/limit"
	"github.com/rebound/rebound/internal/lookahead"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/route"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
)

// A call is one request's way through its attempts.
type call struct {
	retrier
	base  http.RoundTripper
	body  replay.Body
	route route.Route

	// requestFor returns what a resume asks of an endpoint. Other calls send req.
	requestFor func(*endpoint.Entry) *http.Request

	next  *attempt // admitted, and not yet judged
	last  *attempt // judged; its response stays open until the next is sent
	first attempt  // saves a success an allocation
}

// A plan is how a call goes on after a failure. That of its first attempt is zero.
type plan struct {
	wait     time.Duration
	queued   time.Duration // the same, if it is served in the Limiter's queue
	failover bool          // there is none, since target has not been tried
	target   route.Target
	left     int // how often it has left the Limiter's queue, to pick again
}

// maxLeaves keeps a call from going round its endpoints' queues for ever.
const maxLeaves = 16

func newCall(cfg *config, base http.RoundTripper, req *http.Request) *call {
	c := new(call)
	c.config, c.base, c.req = cfg, base, req
	c.budget = budget.New(req.Context(), req.Cancel, &cfg.budgetLimit) //nolint:staticcheck // deprecated, but http.Client still sets it
	c.hedgeable = cfg.classifier.hedgeable(req)                        // asked now, since a body's feeder may write to Trailer later
	c.body.Init(req, cfg.bufferLimit)
	return c
}

func (c *call) setRoute(preferred *endpoint.Entry) {
	c.route = route.New(&c.routing, c.req.URL, preferred)
}

// run is the one HTTP loop.
func (c *call) run() (resp *http.Response, err error) {
	defer func() { c.discardAllBut(resp) }() // also when a hook panics
	for {
		var p plan
		var stop Reason
		if c.last != nil { // a resume starts with one: the break
			if p, stop = c.plan(); stop == goOn {
				stop = c.wait(p)
			}
		}
		if stop == goOn {
			stop = c.admit(p)
		}
		if stop != goOn {
			return c.finish(stop)
		}
		c.send(p)
	}
}

// plan returns how to go on after the last attempt, or why to stop.
func (c *call) plan() (plan, Reason) {
	last := c.last
	otherAddress := c.leavesAddress(last)
	if last.unusable && !c.exhausted() && (otherAddress || c.route.Exclude(last.target)) {
		last.Retry = true // it is final only where it was
	}
	if stop := c.mustStop(&last.outcome); stop != goOn {
		return plan{}, stop
	}
	if !c.body.Hold() {
		return plan{}, ReasonBody
	}
	q := c.query(time.Now())
	if to, ok := c.failover(q, otherAddress); ok {
		c.failovers++
		return plan{failover: true, target: to}, goOn
	}
	if down := c.route.FailFast(q); down != nil {
		c.refuse(down, down.After)
		return plan{}, ReasonDown
	}
	wait, hinted, stop := c.delay(c.route.EndRound(q, last.target, last.After), last.Took, q.Now)
	switch {
	case stop == goOn:
		c.route.BackOff(q, wait-hinted)
		return plan{wait: wait, queued: c.queued(wait)}, goOn
	case last.permit.Paused() > 0:
		return plan{}, ReasonLimited
	}
	return plan{}, stop
}

// leavesAddress reports whether a's retry may go at once to another address of its
// host. Under Balance only the first may, or a blip would use up every attempt.
func (c *call) leavesAddress(a *attempt) bool {
	wanted := a.unusable || c.policy.Balance && c.attempts == 1 && a.Retry && a.Safe && a.faulty() && a.After == 0
	return wanted && !c.exhausted() && a.steering().HasOther(c.budget.Context())
}

// failover returns a target that the retry can go to without a wait, if there is one.
func (c *call) failover(q route.Query, otherAddress bool) (route.Target, bool) {
	if !c.last.sent() {
		return route.Target{}, false
	}
	q.NeedsToken = q.NeedsToken && !c.last.unusable // nothing has been sent yet
	if to, ok := c.route.Failover(q); ok || !otherAddress {
		return to, ok
	}
	return c.route.Again(q, c.last.target)
}

// queued returns the wait if it is for a hint, and the Limiter will hold the retry
// for that long anyway. In its queue, the oldest call is first when the pause ends.
func (c *call) queued(wait time.Duration) time.Duration {
	if shortest, _ := c.backoff().Window(c.round()); c.route.Several() || !c.last.pauseCovers(max(shortest, backoff.MinWait)) {
		return 0
	}
	return wait
}

// wait announces a retry and waits for it, while the failed response is drained.
func (c *call) wait(p plan) Reason {
	last := c.last
	last.permit.Release()
	c.announce(&last.outcome, p.wait)
	last.exchange.Drain()
	if p.failover {
		return goOn
	}
	if p.queued == 0 {
		if stop := c.sleep(p.wait, &c.waited); stop != goOn {
			return stop
		}
	}
	defer addTime(&c.waited, time.Now())
	last.exchange.AwaitDrain(c.budget.TimeLeft(time.Now()) / 2)
	return goOn
}

// admit readies the next attempt, with a target and a permit. If it returns a
// reason to stop instead, the last response is still whole.
func (c *call) admit(p plan) Reason {
	to := p.target
	if !p.failover && !c.route.Direct() {
		var stop Reason
		if to, stop = c.pick(); stop != goOn {
			return stop
		}
	}
	if c.next = &c.first; c.first.sent() {
		c.next = new(attempt)
	}
	req := c.req
	if c.requestFor != nil {
		req = c.requestFor(to.Entry())
	}
	c.next.open(&c.retrier, c.attempts+1, false)
	c.next.aim(req, to)
	if c.last != nil {
		c.next.steering().Avoid(c.last.steering())
	}
	if !safety.Upgrade(req) && c.route.Retire(to) && !req.Close {
		c.next.req.Close, c.next.steering().Retires = true, true
	}
	switch err := c.acquire(c.next, p); {
	case errors.Is(err, limit.ErrLeft):
		c.next.discard()
		return c.admit(plan{left: p.left + 1})
	case err != nil:
		stop, after := limitedBy(err)
		c.refuse(err, after)
		return stop
	case c.last == nil:
		return goOn
	}
	return c.rewind()
}

// pick returns where the next attempt goes. A retry that finds no token waits
// rather than fails, so that a blip fails nobody.
func (c *call) pick() (route.Target, Reason) {
	for {
		q := c.query(c.budget.Now())
		to, err := c.route.Pick(q)
		if err == nil {
			return to, goOn
		}
		if down := new(route.Down); errors.As(err, &down) {
			c.refuse(down, down.After)
			return to, ReasonDown
		}
		d, ok := c.route.TokenWait(span.Draw(c.backoff().Window(1)), c.budget.TimeLeft(q.Now), c.last.Took)
		if !ok {
			return to, ReasonThrottled
		}
		if stop := c.sleep(d, &c.held); stop != goOn {
			return to, stop
		}
	}
}

// query describes the next attempt to the route.
func (c *call) query(now time.Time) route.Query {
	q := route.Query{Now: now, Timeout: c.timeout(now), Hedgeable: c.hedgeable}
	if c.last != nil && c.throttle {
		q.NeedsToken = !c.last.refused // a Limiter paces those better
		_, q.Scale = c.fitted()
	}
	return q
}

// acquire waits for the Limiter to let a go, and returns its error.
func (c *call) acquire(a *attempt, p plan) (err error) {
	l := c.policy.Limiter
	if l == nil {
		return nil
	}
	var previous *limit.Permit
	if c.last != nil {
		previous = c.last.permit
	}
	began := c.budget.Now()
	ctx, claim := c.budget.Context(), c.claim(a.req, previous, began)
	if l.Store == nil {
		if a.permit = l.gates.TryAcquire(ctx, l.rules(), claim); a.permit != nil {
			return nil
		}
	}
	if (c.route.Several() || c.routing.FailFast) && p.left < maxLeaves {
		claim.Leave = func(paused time.Duration) bool { return c.route.Reconsider(c.query(time.Now()), a.target, paused) }
	}
	a.permit, err = l.gates.Acquire(ctx, l.rules(), claim)
	c.countQueued(time.Since(began), p.queued)
	return err
}

// rewind readies the request body for another attempt. That can mean waiting
// for GetBody, or for the last attempt's Read to return.
func (c *call) rewind() Reason {
	defer addTime(&c.waited, time.Now())
	ctx, cancel := context.WithTimeout(c.budget.Context(), c.budget.Left(time.Now()))
	defer cancel()
	if err := c.body.Rewind(ctx, c.exchange.AttemptTimeout.Duration); err != nil {
		c.last.Err = fault.After(err, c.failure)
		return cmp.Or(c.outOfTime(0), ReasonBody)
	}
	return c.outOfTime(0)
}

// refuse notes why the next attempt is not made, and when one might be.
func (c *call) refuse(why error, after time.Duration) {
	if c.last == nil {
		c.last = new(attempt)
		c.last.Err, c.last.After = why, after
	}
	c.comeBackIn(after)
}

// send makes the attempt that was admitted. Unless it is raced, that takes no
// other goroutine.
func (c *call) send(p plan) {
	if failed := c.last; p.failover {
		// A failover does not wait for the drain, which can end meanwhile.
		defer failed.discard()
		defer time.AfterFunc(lookahead.DrainTime, failed.discard).Stop()
	} else {
		failed.discard()
	}
	c.attempts++
	a, now := c.next, c.budget.Now()
	if c.route.Several() && !c.exhausted() && c.route.Untried(a.target, c.query(now)) {
		a.exchange.ConnectWithin(c.connectLimit(now))
	}
	var h *hedger
	if delay, hang := hedgeDelay(&c.retrier, a.target, now); delay > 0 {
		h = &hedger{retrier: &c.retrier, route: &c.route, base: c.base, body: &c.body, first: a, number: c.attempts, hang: hang}
		a.exchange.WhenLate(delay, h)
		defer h.abort()
	}
	a.send(c.base, &c.body, c.req, now)

	kept, lost := a, (*attempt)(nil)
	if h != nil {
		kept, lost = h.settle()
	} else {
		a.judge(&c.retrier)
	}
	c.last, c.next = kept, nil
	if lost != nil {
		c.done(lost)
	}
	c.done(kept)
}

// done takes a judged attempt into its host's state and the call's, and reports it.
func (c *call) done(a *attempt) {
	a.report(&c.retrier, &c.route)
	if a.applied && !c.policy.AssumeIdempotent && !safety.IdempotentMethod(c.req.Method) {
		c.route.StayAt(a.target) // another endpoint may not know its key
	}
	c.budget.Excuse(a.Excused)
	c.record(&a.outcome)
	if a.doubtful { // its status would tell a wrong story
		a.discard()
		a.Response, a.Err = nil, fault.After(a.failure(), c.failure)
	}
}

// finish reports the end of the call, and returns what its caller gets.
func (c *call) finish(stop Reason) (*http.Response, error) {
	if err := c.conclude(&c.last.outcome, stop); err != nil {
		return nil, err
	}
	return c.last.Response, nil
}

// discardAllBut ends every attempt but the one whose response is returned.
func (c *call) discardAllBut(returned *http.Response) {
	c.next.discard()
	if returned == nil {
		c.last.discard()
	}
}
