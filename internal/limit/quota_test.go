package limit

import (
	"math"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

func left(n float64, reset time.Duration) *report {
	return &report{Answer: ok, quotas: []hint.Quota{{Remaining: n, Reset: reset, Requests: true}}, spent: n == 0}
}

// room returns how many requests may be in flight, up to 99.
func (q *quota) room(now instant) (n int) {
	for n < 99 && q.next(now, n) <= now {
		n++
	}
	return n
}

func TestLowestCountHoldsUntilItsReset(t *testing.T) {
	var q quota
	q.record(epoch, left(3, time.Minute))
	q.record(epoch, left(8, time.Hour))
	equal(t, "before the first reset", q.room(epoch), 3)
	equal(t, "after it", q.room(at(time.Minute)), 4)
	q.record(at(time.Minute), left(7, time.Hour))
	equal(t, "after the next count", q.room(at(time.Minute)), 7)
}

func TestOfTwoEqualCountsTheLongerHolds(t *testing.T) {
	for _, resets := range [][]time.Duration{{time.Minute, time.Hour}, {time.Hour, time.Minute}} {
		var q quota
		for _, reset := range resets {
			q.record(epoch, left(0, reset))
		}
		equal(t, "wait", until(q.next(epoch, 0), epoch), time.Hour)
	}
}

func TestQuotaThatIsOnlyThoughtToBeSpentIsProbed(t *testing.T) {
	var q quota
	q.record(epoch, left(2, time.Hour))
	q.spend(epoch)
	q.spend(epoch)
	equal(t, "wait", until(q.next(epoch, 0), epoch), time.Minute)
	equal(t, "probes", q.room(at(time.Minute)), 1)
}

func TestOtherUnitsMatterOnlyWhenSpent(t *testing.T) {
	var q quota
	q.record(epoch, &report{quotas: []hint.Quota{{Remaining: 1, Reset: time.Minute}}})
	equal(t, "room", q.room(epoch), 99)
	q.record(epoch, &report{quotas: append(left(500, time.Hour).quotas, hint.Quota{Reset: time.Minute})})
	equal(t, "wait", until(q.next(epoch, 0), epoch), time.Minute)
}

func TestOneRequestAsksForTheCountAfterAReset(t *testing.T) {
	var q quota
	q.record(epoch, left(0, time.Hour))
	equal(t, "room after the reset", q.room(at(time.Hour)), 1)
	q.spend(at(time.Hour))
	equal(t, "after an answer with no count", q.room(at(time.Hour)), 2)
	equal(t, "a minute later", q.room(at(time.Hour+time.Minute)), 99)
}

func TestRoomIsLeftForOtherClientsUntilRefusalsStop(t *testing.T) {
	var q quota
	refusal := left(0, time.Minute)
	refusal.Verdict = Refused
	for range 4 {
		q.record(epoch, refusal)
	}
	for i, want := range []int{15, 20, 30, 60} {
		now := at(time.Duration(i+1) * time.Minute)
		q.record(now, left(60, time.Minute))
		equal(t, "room", q.room(now), want)
	}
}

func TestHugeQuotasAreBounded(t *testing.T) {
	var q quota
	q.record(epoch, left(math.Inf(1), math.MaxInt64))
	equal(t, "room", q.room(epoch), 99)
	q.record(epoch, left(0, math.MaxInt64))
	equal(t, "wait", until(q.next(epoch, 0), epoch), MaxPause)
}
