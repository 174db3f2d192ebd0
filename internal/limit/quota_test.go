package limit

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

func TestQuotaCountsRequestsInFlight(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.burst(4)[0], ok, left(10, time.Minute))
	equal(t, "requests at once", len(h.burst(99)), 7)
	equal(t, "wait", h.held(), time.Minute)
}

func TestLowestRemainingQuotaHoldsUntilItsReset(t *testing.T) {
	h := newHarness(Rules{})
	sent := h.burst(2)
	h.answer(sent[1], ok, left(3, time.Minute))
	h.answer(sent[0], ok, left(8, time.Hour))
	equal(t, "before the first reset", len(h.burst(99)), 3)
	h.pass(time.Minute)
	equal(t, "more after it", len(h.burst(99)), 5)
}

func TestAnswersThatStateNoQuotaSpendIt(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.next(), ok, left(2, time.Minute))
	h.answer(h.next(), ok)
	h.answer(h.next(), Answer{})
	equal(t, "paused for", h.pausedUntil().Sub(h.now), time.Minute)
}

func TestOtherUnitsMatterOnlyWhenSpent(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.next(), ok, hint.Quota{Remaining: 1, Reset: time.Minute})
	sent := h.burst(99)
	equal(t, "requests at once", len(sent), 99)
	h.answer(sent[0], ok, hint.Quota{Reset: time.Minute}, left(500, time.Hour))
	equal(t, "wait", h.held(), time.Minute)
}

func TestCapacityStandsInAfterAReset(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.next(), ok, left(9, time.Minute))
	h.pass(time.Hour)
	sent := h.burst(99)
	equal(t, "requests at once", len(sent), 10)
	equal(t, "longest wait for their answers", h.held(), time.Minute)
	h.answerAll(sent, ok)
	equal(t, "once the server stops counting", len(h.burst(99)), 20)
}

func TestRoomIsLeftForOtherClients(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.next(), ok, left(99, time.Minute))
	h.answerAll(h.burst(3), tooMany, left(0, time.Minute))
	h.answer(h.next(), ok, left(80, time.Minute))
	equal(t, "requests at once", len(h.burst(99)), 20)
}

func TestOwnFirstBurstIsNoOtherClient(t *testing.T) {
	h := newHarness(Rules{})
	for i, n := range h.burst(30) {
		if i < 10 {
			h.answer(n, ok, left(float64(9-i), time.Minute))
		} else {
			h.answer(n, tooMany, left(0, time.Minute))
		}
	}
	h.answer(h.next(), ok, left(9, time.Minute))
	equal(t, "requests at once", len(h.burst(99)), 9)
}

func TestHugeQuotasAreBounded(t *testing.T) {
	h := newHarness(Rules{})
	h.answer(h.next(), ok, left(math.Inf(1), math.MaxInt64))
	equal(t, "requests at once", len(h.burst(99)), 99)
	h.answer(h.sent, ok, left(0, math.MaxInt64))
	equal(t, "wait", h.held(), MaxPause)
}

func TestFewQuotasCoverAllThatWereRecorded(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var q quota
	var recorded []remaining
	for range 200 {
		n := rng.IntN(1000) // higher counts mostly last longer, so that few cover another
		recorded = append(recorded, remaining{n, epoch.Add(time.Duration(n+rng.IntN(9)) * time.Second)})
		q.add(recorded[len(recorded)-1])
		between(t, "quotas kept", len(q.remaining), 1, maxRemaining)
	}
	for _, f := range recorded {
		rest := quota{remaining: append([]remaining(nil), q.remaining...)}
		if rest.expire(f.reset.Add(-1)); !rest.known() || rest.remaining[0].left > f.left {
			t.Fatalf("%v is not kept to by %v", f, q.remaining)
		}
	}
}
