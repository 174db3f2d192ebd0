package limit

import (
	"testing"
	"time"
)

// A waves drives a concurrency alone. Each wave takes every permit, and ends together.
type waves struct {
	concurrency
	flow
	now time.Time
}

func newWaves() *waves { return &waves{concurrency: newConcurrency(0), now: epoch} }

func (w *waves) fill(most int) (sent []request) {
	for w.pending < most && !w.next(w.flow, history{}, 0).After(w.now) {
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
		w.now = w.now.Add(delay(len(sent)))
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
	for _, want := range []int{10, 20, 40, 80, 160, 320, 640, 640} {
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

func TestCutThatMadeNothingFasterIsUndone(t *testing.T) {
	w := newWaves()
	w.run(10, steady(100*ms))
	w.run(1, steady(300*ms))
	between(t, "limit, once answers are slow", w.limit, 100, 200)
	w.run(1, steady(300*ms))
	equal(t, "limit, a round later", w.limit, 500)
}

func TestOutageOnlyHalvesTheLimit(t *testing.T) {
	w := newWaves()
	for _, want := range []int{9, 8, 7, 6, 5, 5} {
		w.failed(request{inFlight: w.limit})
		equal(t, "limit", w.limit, want)
	}
}

func TestFailureAmongFewRequestsCostsNoPermit(t *testing.T) {
	w := newWaves()
	w.failed(request{inFlight: 7})
	w.refused(request{inFlight: 7}, false)
	equal(t, "limit", w.limit, firstLimit)
	w.refused(request{inFlight: 7}, true)
	equal(t, "limit, if refusals keep coming", w.limit, 6)
}

func TestOneMoreGoesWhenNothingMoves(t *testing.T) {
	w := newWaves()
	equal(t, "requests at once", len(w.fill(99)), firstLimit)
	equal(t, "wait", until(w.next(w.flow, history{}, 0), w.now), time.Second)
	equal(t, "wait for slow answers", until(w.next(w.flow, history{}, time.Minute), w.now), 2*time.Minute)
}

func TestRoundCountsTheRequestsThatWereOvertaken(t *testing.T) {
	var r round
	for range minRound {
		r.send(request{sent: epoch, inFlight: 1})
	}
	for n := range serial(minRound / 2) {
		r.end(n + 1)
		r.add(time.Second)
	}
	for n := range serial(minRound) {
		equal(t, "over", r.close(at(5*time.Second)), false)
		r.end(minRound + n + 1)
	}
	equal(t, "over at last", r.close(at(5*time.Second)), true)
	mean, _ := r.delay()
	equal(t, "delay", mean, 3)
}

func TestOvershootingAQuotaCutsNoLowerThanTheStart(t *testing.T) {
	w := newWaves()
	w.run(5, steady(100*ms))
	for _, want := range []int{20, firstLimit, firstLimit} {
		w.overshot()
		equal(t, "limit", w.limit, want)
	}
}
