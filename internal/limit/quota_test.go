package limit

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

func TestQuotaCountsRequestsInFlight(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.burst(4)[0], ok, left(10, time.Minute))
	equal(t, "requests at once", len(b.burst(99)), 7)
	equal(t, "wait", b.held(), time.Minute)
}

func TestLowestFigureHoldsUntilItsReset(t *testing.T) {
	b := newBench(Rules{})
	sent := b.burst(2)
	b.answer(sent[1], ok, left(3, time.Minute))
	b.answer(sent[0], ok, left(8, time.Hour))
	equal(t, "before the first reset", len(b.burst(99)), 3)
	b.pass(time.Minute)
	equal(t, "more after it", len(b.burst(99)), 5)
}

func TestAnswersWithoutFiguresSpendTheQuota(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.next(), ok, left(2, time.Minute))
	b.answer(b.next(), ok)
	b.answer(b.next(), Answer{})
	equal(t, "paused for", b.pausedUntil().Sub(b.now), time.Minute)
}

func TestOtherUnitsMatterOnlyWhenSpent(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.next(), ok, hint.Quota{Remaining: 1, Reset: time.Minute})
	sent := b.burst(99)
	equal(t, "requests at once", len(sent), 99)
	b.answer(sent[0], ok, hint.Quota{Reset: time.Minute}, left(500, time.Hour))
	equal(t, "wait", b.held(), time.Minute)
}

func TestCapacityStandsInAfterAReset(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.next(), ok, left(9, time.Minute))
	b.pass(time.Hour)
	sent := b.burst(99)
	equal(t, "requests at once", len(sent), 10)
	equal(t, "longest wait for their answers", b.held(), time.Minute)
	b.answerAll(sent, ok)
	equal(t, "once the server stops counting", len(b.burst(99)), 20)
}

func TestRoomIsLeftForRivals(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.next(), ok, left(99, time.Minute))
	b.answerAll(b.burst(3), tooMany, left(0, time.Minute))
	b.answer(b.next(), ok, left(80, time.Minute))
	equal(t, "requests at once", len(b.burst(99)), 20)
}

func TestOwnFirstBurstIsNoRival(t *testing.T) {
	b := newBench(Rules{})
	for i, n := range b.burst(30) {
		if i < 10 {
			b.answer(n, ok, left(float64(9-i), time.Minute))
		} else {
			b.answer(n, tooMany, left(0, time.Minute))
		}
	}
	b.answer(b.next(), ok, left(9, time.Minute))
	equal(t, "requests at once", len(b.burst(99)), 9)
}

func TestHugeFiguresAreBounded(t *testing.T) {
	b := newBench(Rules{})
	b.answer(b.next(), ok, left(math.Inf(1), math.MaxInt64))
	equal(t, "requests at once", len(b.burst(99)), 99)
	b.answer(b.sent, ok, left(0, math.MaxInt64))
	equal(t, "wait", b.held(), MaxPause)
}

func TestFewFiguresCoverAllThatWereHeard(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var q quota
	var heard []figure
	for range 200 {
		n := rng.IntN(1000) // higher figures mostly last longer, so that few cover another
		heard = append(heard, figure{n, epoch.Add(time.Duration(n+rng.IntN(9)) * time.Second)})
		q.add(heard[len(heard)-1])
		between(t, "figures kept", len(q.figures), 1, maxFigures)
	}
	for _, f := range heard {
		rest := quota{figures: append([]figure(nil), q.figures...)}
		if rest.expire(f.reset.Add(-1)); !rest.known() || rest.figures[0].left > f.left {
			t.Fatalf("%v is not kept to by %v", f, q.figures)
		}
	}
}
