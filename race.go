package rebound

import (
	"context"
	"fmt"
	"time"

	"github.com/rebound/rebound/internal/hosts"
	"github.com/rebound/rebound/internal/safety"
)

// errLost ends the attempt that lost a race.
var errLost = fmt.Errorf("the attempt lost a hedged race: %w", context.Canceled)

// A race is a late attempt, on the caller's goroutine, and its hedge, on that of
// the attempt's timer. Until done is closed, neither changes the call.
type race struct {
	hedge   attempt
	judging chan struct{} // holds a value while one is judged, since hooks must not overlap
	winner  *attempt      // guarded by judging

	done     chan struct{} // closed when the hedge's goroutine has set the rest
	sent     bool
	cost     int    // in its host's credit
	panicked func() // panics as that goroutine did; nil if it did not
}

// noRace marks an attempt that finished in time.
var noRace = new(race)

// Ring is called when the attempt is late. It sends a hedge, if one is allowed.
func (a *attempt) Ring() {
	c := a.call
	r := &race{judging: make(chan struct{}, 1), done: make(chan struct{})}
	h := &r.hedge
	h.open(c, a.ctx.number)
	h.hedged, h.ctx.Context = true, untraced{h.ctx.Context}
	if !a.race.CompareAndSwap(nil, r) {
		h.discard()
		return
	}
	won := false
	defer func() {
		if value := recover(); value != nil {
			r.panicked = func() { panic(value) } // where the caller can recover
			a.clock.Cancel(errLost)
		}
		if !r.sent && r.cost > 0 {
			a.site.Host.RefundHedge(r.cost)
		}
		if !won {
			h.discard()
		}
		close(r.done)
	}()

	if !c.admitHedge(r, a) {
		return
	}
	body, err := c.body.Twin(&h.ctx)
	defer body.Release()
	if err != nil || h.ctx.Err() != nil {
		return
	}
	c.hedges.Add(1)
	r.sent = true
	h.send(body, time.Now())
	won = r.judge(h, a)
}

// closeRace returns the attempt's race. If there is none, none can start now.
func (a *attempt) closeRace() *race {
	if !a.alarmed || a.race.CompareAndSwap(nil, noRace) || a.race.Load() == noRace {
		return nil
	}
	return a.race.Load()
}

// judge judges a finished runner, and reports whether it has won. The first
// attempt wins with any outcome that ends the call. The hedge needs a success:
// a replica's quick 404 must not beat a slow 200.
func (r *race) judge(runner, rival *attempt) (won bool) {
	r.judging <- struct{}{}
	defer func() { <-r.judging }()
	if r.winner != nil {
		runner.lose(r.winner)
		return false
	}
	runner.judge()
	if runner.hedged {
		won = runner.succeeded()
	} else {
		won = !runner.Retry || runner.overBudget
	}
	if won {
		r.winner = runner
		rival.clock.Cancel(errLost)
	}
	return won
}

// lose is judge for an attempt that came second. Classify is not asked.
func (a *attempt) lose(winner *attempt) {
	if a.resp != nil {
		a.After, _ = RetryAfter(a.resp.Header, time.Now())
	} else if a.err = errLost; winner.hedged && winner.site != a.site {
		a.sign, a.abandoned = hosts.Failed, true // another host was quicker, despite its late start
	}
	if !winner.succeeded() { // so the caller must hear that this one may have
		a.applied = a.mayHaveRun() || a.succeeded() && !safety.ReadOnly(a.req.Method)
	}
	a.turn.report(a.call.ctx, &a.outcome)
}

// settle ends a's race, once Base has returned. If neither wins, the call goes
// on from a's failure.
func (c *call) settle(r *race, a *attempt) {
	r.judge(a, &r.hedge)
	began := time.Now()
	<-r.done
	if r.panicked != nil {
		r.panicked()
	}
	kept, other := a, &r.hedge
	if r.winner == other {
		kept, other = other, kept
	}
	if a.Retry && r.winner != a {
		addTime(&c.waited, began) // it failed, and has waited for the hedge
	}
	other.discard()
	c.last, c.next = kept, nil
	if r.sent {
		c.learn(other)
	}
	c.learn(kept)
}

// clearRace ends a's hedge, unless that is the attempt that the call keeps. It
// has work to do only after a panic.
func (c *call) clearRace(a *attempt) {
	if r := a.closeRace(); r != nil && c.last != &r.hedge {
		r.hedge.clock.Cancel(errLost)
		<-r.done
		r.hedge.discard()
	}
}
