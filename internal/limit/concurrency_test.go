package limit

import (
	"testing"
	"time"
)

// A waves drives a concurrency alone. Each wave takes every permit, and ends together.
type waves struct {
	concurrency
	flow
	now instant
}

func newWaves() *waves { return &waves{concurrency: newConcurrency(0), now: epoch} }

func (w *waves) fill(most int) (sent []request) {
	for w.pending < most && w.next(w.flow, history{}, time.Second) <= w.now {
		w.sent++
		w.pending++
		sent = append(sent, request{number: w.sent, sent: w.now, inFlight: w.pending})
		w.send(sent[len(sent)-1])
	}
	return sent
}

// run sends n waves of up to 500, whose delay depends on their size.
func (w *waves) run(n int, delay func(inFlight int) time.Duration) {
	for range n {
		sent := w.fill(500)
		w.now = w.now.add(delay(len(sent)))
		for _, r := range sent {
			w.pending--
			w.end(w.now, r, w.flow, Accepted)
		}
	}
}

func steady(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func pool(size int) func(int) time.Duration {
	return func(n int) time.Duration { return 100 * ms * time.Duration(max(n, size)) / time.Duration(size) }
}

func TestConcurrencyDoublesOnlyWhileItIsUsed(t *testing.T) {
	w := newWaves()
	for _, want := range []int{10, 20, 40, 80, 160, 320, 640, 1280, 1280} {
		w.run(1, steady(100*ms))
		equal(t, "limit", w.limit, want)
	}
}

func TestConcurrencyFollowsAPoolsSize(t *testing.T) {
	w := newWaves()
	for _, size := range []int{40, 8, 100} {
		w.run(30, pool(size))
		for range 50 {
			w.run(1, pool(size))
			between(t, "limit", w.limit, size*3/4, size*2)
		}
	}
}

func TestLimitGrowsWithCareNearAQueue(t *testing.T) {
	w := newWaves()
	w.run(5, steady(100*ms))
	w.run(1, steady(110*ms))
	equal(t, "limit after a strained round", w.limit, 160+160/carefulShare)

	w = newWaves()
	w.run(5, pool(40))
	for range carefulRounds {
		before := w.limit
		w.run(1, steady(100*ms))
		between(t, "growth after a cut", w.limit-before, 1, before/carefulShare)
	}
	w.run(5, steady(100*ms))
	between(t, "limit, once the queue has stayed away", w.limit, 500, 2000)
}

func TestCutThatMadeNothingFasterIsUndone(t *testing.T) {
	w := newWaves()
	w.run(10, steady(100*ms))
	w.run(1, steady(300*ms))
	between(t, "limit, once answers are slow", w.limit, 100, 200)
	w.run(1, steady(300*ms))
	equal(t, "limit, a round later", w.limit, 500)
}

func TestSlowAnswersAreNeverPutAtRiskAfterACut(t *testing.T) {
	w := newWaves()
	w.run(10, steady(2*time.Second))
	w.run(1, steady(8*time.Second))
	for range carefulRounds + 2 {
		before := w.limit
		w.run(1, steady(8*time.Second))
		between(t, "growth", w.limit-before, 0, before/carefulShare)
	}
}

func TestOutageOnlyHalvesTheLimit(t *testing.T) {
	w := newWaves()
	for _, want := range []int{9, 8, 7, 6, 5, 5} {
		w.lower(request{inFlight: w.limit})
		equal(t, "limit", w.limit, want)
	}
}

func TestFailureAmongFewRequestsCostsNoPermit(t *testing.T) {
	w := newWaves()
	w.fill(7)
	w.lower(request{inFlight: 7})
	w.refused(request{inFlight: 7})
	equal(t, "limit", w.limit, firstLimit)
	w.refused(request{inFlight: 7, history: history{refusals: 1}})
	equal(t, "limit, once a call is refused again", w.limit, 6)
}

func TestEachAddedPermitExplainsOneRefusal(t *testing.T) {
	w := newWaves()
	w.run(2, steady(100*ms))
	for n := range 12 {
		equal(t, "explained", w.refused(request{inFlight: 20}), n < 10)
	}
}

func TestSuspectCallsRefusalsDoNotStopTheLimitGrowing(t *testing.T) {
	for refusals, want := range []int{10, 10, 20} {
		w := newWaves()
		for range 2 {
			for i, r := range w.fill(99) {
				v := Accepted
				if i < 2 {
					r.refusals, v = refusals, Refused
				}
				w.pending--
				w.end(w.now, r, w.flow, v)
			}
		}
		equal(t, "limit", w.limit, want)
	}
}

func TestSuspectCallWaitsForMoreRoomThanItHad(t *testing.T) {
	w, h := newWaves(), history{refusals: 2, beside: 3}
	w.fill(2)
	equal(t, "wait beside two", until(w.next(w.flow, h, time.Second), w.now), 0)
	w.fill(3)
	equal(t, "wait beside three", until(w.next(w.flow, h, time.Second), w.now), time.Second)
}

func TestOneMoreGoesWhenNothingMoves(t *testing.T) {
	w := newWaves()
	equal(t, "requests at once", len(w.fill(99)), firstLimit)
	var l latency
	equal(t, "wait", until(w.next(w.flow, history{}, l.patience()), w.now), time.Second)
	l.add(time.Minute)
	equal(t, "wait for slow answers", until(w.next(w.flow, history{}, l.patience()), w.now), 2*time.Minute)
}

func TestLowLimitIsDroppedWhenIdle(t *testing.T) {
	w := newWaves()
	w.limit, w.moved, w.now = 2, epoch, at(2*idleLimit)
	equal(t, "requests at once", len(w.fill(99)), firstLimit)
}

func TestQuickRouteDoesNotHideAQueue(t *testing.T) {
	var r round
	for range 2 {
		r.send(request{sent: epoch, inFlight: 1})
	}
	r.end(at(time.Second), request{number: 1, sent: epoch, minor: true}, Accepted)
	r.end(at(4*time.Second), request{number: 2, sent: epoch}, Accepted)
	_, mean, _ := r.delay()
	equal(t, "delay", mean, 4)
}

func TestRoundCountsTheRequestsThatWereOvertaken(t *testing.T) {
	var r round
	for range minRound {
		r.send(request{sent: epoch, inFlight: 1})
	}
	for n := range serial(minRound / 2) {
		r.end(at(time.Second), request{number: n + 1, sent: epoch}, Accepted)
	}
	for n := range serial(minRound) {
		equal(t, "over", r.end(at(5*time.Second), request{number: minRound + n + 1}, Accepted), n == minRound-1)
	}
	_, mean, _ := r.delay()
	equal(t, "delay", mean, 3)
}
