package limit

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

func left(n float64, reset time.Duration) []hint.Quota {
	return []hint.Quota{{Remaining: n, Reset: reset, Requests: true}}
}

// room returns how many requests may be in flight, up to 99.
func (q *quota) room(now time.Time) (n int) {
	for n < 99 && !q.next(now, n).After(now) {
		n++
	}
	return n
}

func TestLowestRemainingQuotaHoldsUntilItsReset(t *testing.T) {
	var q quota
	q.record(epoch, left(3, time.Minute), 2)
	q.record(epoch, left(8, time.Hour), 2)
	equal(t, "before the first reset", q.room(epoch), 3)
	equal(t, "after it", q.room(at(time.Minute)), 8)
}

func TestQuotaThatIsOnlyThoughtToBeSpentIsProbed(t *testing.T) {
	var q quota
	q.record(epoch, left(2, time.Hour), 1)
	q.spend(epoch)
	q.spend(epoch)
	equal(t, "wait", until(q.next(epoch, 0), epoch), time.Minute)
	equal(t, "probes", q.room(at(time.Minute)), 1)
}

func TestOtherUnitsMatterOnlyWhenSpent(t *testing.T) {
	var q quota
	q.record(epoch, []hint.Quota{{Remaining: 1, Reset: time.Minute}}, 1)
	equal(t, "room", q.room(epoch), 99)
	q.record(epoch, append(left(500, time.Hour), hint.Quota{Reset: time.Minute}), 2)
	equal(t, "wait", until(q.next(epoch, 0), epoch), time.Minute)
}

func TestCapacityStandsInForAPeriodAfterAReset(t *testing.T) {
	var q quota
	q.record(epoch, left(9, time.Minute), 1)
	equal(t, "room after the reset", q.room(at(time.Minute)), 10)
	equal(t, "a period later", q.room(at(2*time.Minute)), 99)
}

func TestRoomIsLeftForOtherClients(t *testing.T) {
	for refused, want := range map[serial]int{11: 40, 10: 80} {
		var q quota
		q.record(epoch, left(8, time.Minute), 10) // the first ten went blind
		q.overdrawn(refused, 11)
		q.record(at(time.Minute), left(80, time.Minute), 12)
		equal(t, "room", q.room(at(time.Minute)), want)
	}
}

func TestHugeQuotasAreBounded(t *testing.T) {
	var q quota
	q.record(epoch, left(math.Inf(1), math.MaxInt64), 1)
	equal(t, "room", q.room(epoch), 99)
	q.record(epoch, left(0, math.MaxInt64), 2)
	equal(t, "wait", until(q.next(epoch, 0), epoch), MaxPause)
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
