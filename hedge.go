package rebound

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/replay"
	"github.com/rebound/rebound/internal/route"
	"github.com/rebound/rebound/internal/safety"
)

const (
	// unlearnedHedgeDelay stands in for a host's 95th percentile until that is known.
	unlearnedHedgeDelay = time.Second

	// minHang is the least time after which a read is taken to hang.
	minHang = time.Second

	// letGoTime is how long a hedge that has lost gets to return from Base. Many
	// a mock just sleeps, whatever its context says.
	letGoTime = 50 * time.Millisecond
)

// errLost ends the attempt that lost a race.
var errLost = fmt.Errorf("the attempt lost a hedged race: %w", context.Canceled)

// hedgeDelay returns how long an attempt may take before it is raced, or zero
// for ever. hang says that no hedge was asked for, but that the call would end
// before the attempt could time out and be retried.
func hedgeDelay(r *retrier, to route.Target, now time.Time) (delay time.Duration, hang bool) {
	switch {
	case !r.hedgeable:
		return 0, false
	case r.routing.Hedge || to.Probe: // a probe under any policy, so that its caller still gets an answer
		if usual := cmp.Or(r.policy.HedgeAfter, to.HedgeDelay()); usual > 0 && !to.Probe {
			return usual, false
		}
		return min(unlearnedHedgeDelay, r.timeout(now)/2), false
	case !r.racesHangs || !plainRead(r.req.Method) || r.exhausted():
		return 0, false
	}
	if left := r.budget.TimeLeft(now); minHang < left && left <= defaultAttemptTimeout {
		return max(left/2, minHang), true
	}
	return 0, false
}

// A hedger starts a race if an attempt is late.
type hedger struct {
	retrier *retrier
	route   *route.Route
	base    http.RoundTripper
	body    *replay.Body
	first   *attempt
	number  int  // of that attempt, and of its hedge
	hang    bool // as from hedgeDelay

	race atomic.Pointer[race] // nil while one may still start
}

// noRace is a hedger's race once none is running, and none can start.
var noRace = new(race)

// Late is for exchange.Exchange.
func (h *hedger) Late() {
	r := &race{hedger: h, hedge: new(attempt), judging: make(chan struct{}, 1), sending: make(chan struct{}), done: make(chan struct{})}
	r.hedge.open(h.retrier, h.number, true)
	if h.race.CompareAndSwap(nil, r) {
		r.run()
	} else {
		r.hedge.discard()
	}
}

// close returns the race that is running. If that is nil, none can start now.
func (h *hedger) close() *race {
	h.race.CompareAndSwap(nil, noRace)
	if r := h.race.Load(); r != noRace {
		return r
	}
	return nil
}

// settle judges the first attempt, whose Base has returned, and ends any race.
// lost is nil if no hedge was sent.
func (h *hedger) settle() (kept, lost *attempt) {
	r := h.close()
	if r == nil {
		h.first.judge(h.retrier)
		return h.first, nil
	}
	kept, lost = r.finish()
	h.race.Store(noRace)
	return kept, lost
}

// abort ends the hedge of a race that a panic kept from being settled.
func (h *hedger) abort() {
	if r := h.close(); r != nil {
		r.hedge.exchange.Cancel(errLost)
		<-r.done
		r.hedge.discard()
	}
}

// A race is an attempt that is late, on the caller's goroutine, and its hedge, on
// that of the attempt's timer. Until it is finished, neither changes the call.
type race struct {
	*hedger
	hedge   *attempt
	judging chan struct{} // holds a value while one is judged, since hooks must not overlap
	sending chan struct{} // closed as the hedge calls Base
	done    chan struct{} // closed when it is over, and has set sent and panicked

	winner *attempt // guarded by judging

	// The hedge sets this as its Base returns, and the call as it stops waiting for
	// that. If the call is first, it goes on without the hedge.
	parted atomic.Bool

	sent     bool
	panicked func() // panics as the hedge's goroutine did; nil if it did not
}

// run sends the hedge, if one is allowed.
func (r *race) run() {
	h, won := r.hedge, false
	defer func() {
		if value := recover(); value != nil {
			r.panicked = func() { panic(value) } // where the caller can recover
			r.first.exchange.Cancel(errLost)
		}
		if !r.sent {
			h.target.Refund()
		}
		if !won {
			h.discard()
		}
		close(r.done)
	}()

	if !r.admit(h) {
		return
	}
	ctx := h.exchange.Context()
	body, err := r.body.Twin(ctx)
	defer body.Release()
	if err != nil || ctx.Err() != nil {
		return
	}
	r.retrier.hedges.Add(1)
	if r.sent = true; r.hang {
		r.retrier.idle.Suspect() // or the twin might get another dead connection
	}
	h.send(r, body, r.retrier.req, time.Now())
	won = !r.parted.Swap(true) && r.judge(h, r.first)
}

// RoundTrip makes the race the hedge's Base, so that it knows when that is called.
func (r *race) RoundTrip(req *http.Request) (*http.Response, error) {
	close(r.sending)
	return r.base.RoundTrip(req)
}

// admit aims the hedge, and reports whether it may go at once.
func (r *race) admit(h *attempt) bool {
	// Some GetBody functions rewind the very reader that the first is still sending.
	if !r.first.exchange.Uploaded() || r.hang && safety.LongPoll(r.retrier.req) {
		return false
	}
	now := time.Now()
	to, ok := r.route.PickHedge(route.Query{Now: now, Timeout: r.retrier.timeout(now)}, r.first.target)
	if !ok {
		return false
	}
	h.aim(r.retrier.req, to)
	h.steering().Avoid(r.first.steering())
	l := r.retrier.policy.Limiter
	if l == nil {
		return true
	}
	h.permit = l.gates.TryAcquire(r.retrier.budget.Context(), l.rules(), r.retrier.claim(h.req, nil, now))
	return h.permit != nil
}

// judge judges a finished runner, and reports whether it has won. The first
// attempt wins with any outcome that ends the call. The hedge needs a success:
// a replica's quick 404 must not beat a slow 200.
func (r *race) judge(runner, other *attempt) (won bool) {
	r.judging <- struct{}{}
	defer func() { <-r.judging }()
	if r.winner != nil {
		r.lose(runner)
		return false
	}
	runner.judge(r.retrier)
	if runner.hedged {
		won = runner.succeeded()
	} else {
		won = !runner.Retry || runner.OverBudget
	}
	if won {
		r.winner = runner
		other.exchange.Cancel(errLost)
	}
	return won
}

// lose is judge for an attempt that came second. Classify is not asked.
func (r *race) lose(a *attempt) {
	if a.Response != nil {
		a.After, _ = RetryAfter(a.Response.Header, time.Now())
	} else if a.Err = errLost; r.winner.hedged && !a.sameBackend(r.winner) {
		a.signal, a.abandoned = hosts.Failed, true // another backend was quicker, despite its late start
	}
	if !r.winner.succeeded() && !safety.ReadOnly(a.req.Method) { // so the caller must hear that this one may have
		a.applied = a.mayHaveRun() || a.succeeded()
	}
	a.reportToLimiter(a.Response != nil && r.retrier.classifier.retriesStatus(a.Response.StatusCode))
}

// finish ends the race, once the first attempt's Base has returned. If neither
// wins, the call goes on from the first's failure. lost is nil if it was not sent.
func (r *race) finish() (kept, lost *attempt) {
	r.first.late = true
	if r.judge(r.first, r.hedge) && !r.hedgeLetsGo() {
		return r.first, r.standIn()
	}
	began := time.Now()
	<-r.done
	if r.panicked != nil {
		r.panicked()
	}
	if kept, lost = r.first, r.hedge; r.winner == lost {
		kept, lost = lost, kept
	}
	if r.first.Retry && r.winner != r.first {
		addTime(&r.retrier.waited, began) // it failed, and has waited for the hedge
	}
	if lost.discard(); !r.sent {
		return kept, nil
	}
	return kept, lost
}

// hedgeLetsGo reports whether the hedge, which has lost, leaves Base in time.
// If not, it will clean up after itself.
func (r *race) hedgeLetsGo() bool {
	select {
	case <-r.done:
		return true
	case <-r.sending:
	}
	timer := time.NewTimer(letGoTime)
	defer timer.Stop()
	select {
	case <-r.done:
		return true
	case <-timer.C:
		return r.parted.Swap(true)
	}
}

// standIn returns what the call records of a hedge that it has dropped.
func (r *race) standIn() *attempt {
	a := &attempt{req: r.hedge.req}
	a.hedged, a.target, a.Began = true, r.hedge.target, time.Now()
	r.lose(a)
	return a
}
