package hosts

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rebound/rebound/internal/span"
)

var epoch = time.Unix(1e9, 0)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// drain admits calls until the bucket refuses one, and returns their tickets.
func drain(b *bucket) (admitted []*ticket) {
	for {
		t := new(ticket)
		if b.failed(t, false); !b.take(t, 1) {
			return admitted
		}
		admitted = append(admitted, t)
	}
}

func TestAdmittedCallsRunUpABoundedDebt(t *testing.T) {
	b := newBucket()
	admitted := drain(&b)
	equal(t, "calls admitted", len(admitted), capacity)
	for range 100 {
		equal(t, "a later retry goes", b.take(admitted[0], 1), true)
	}
	equal(t, "tokens", b.tokens, -capacity)
	for range capacity {
		b.answered(new(ticket), epoch)
	}
	equal(t, "tokens after a run of answers", b.tokens, 0)
}

func TestRefill(t *testing.T) {
	for allWaits, want := range map[time.Duration]float64{0: 5, 10 * time.Second: 1, time.Hour: 1.0 / 3} {
		b := bucket{updated: epoch}
		b.refill(allWaits, epoch.Add(time.Second))
		equal(t, "tokens after a second", b.tokens, want)
		b.refill(allWaits, epoch)
		equal(t, "tokens after time ran backwards", b.tokens, want)
	}
}

func TestLastCallOutlastsTheDebtOfAHostThatAnswers(t *testing.T) {
	for _, answers := range []bool{true, false} {
		b := bucket{tokens: -capacity, updated: epoch}
		if b.answered(new(ticket), epoch); !answers {
			b.failed(new(ticket), false)
		}
		b.refill(slowestRefill, epoch.Add(slowestRefill*2/3))
		equal(t, "a second retry goes", b.take(&ticket{retries: 1}, 1), answers)
	}
}

func TestAPassIsForOneFirstRetry(t *testing.T) {
	var b bucket
	b.answered(new(ticket), epoch)
	var call ticket
	equal(t, "first retry", b.take(&call, 1), true)
	b.answered(new(ticket), epoch)
	equal(t, "second retry", b.take(&call, 1), false)
	equal(t, "tokens", b.tokens, -1)
}

func TestWhatARetryEarns(t *testing.T) {
	for name, c := range map[string]struct {
		limited, othersAnswered bool
		want                    float64
	}{
		"only retries get through": {want: 6},
		"first attempts do too":    {othersAnswered: true, want: 2},
		"after a 429":              {limited: true, want: 4.0 / 3},
	} {
		b, call := bucket{tokens: 3}, new(ticket)
		for range 3 {
			b.failed(call, c.limited)
			b.take(call, 1)
		}
		if c.othersAnswered {
			b.answered(new(ticket), epoch)
		}
		b.answered(call, epoch)
		equal(t, name, b.tokens, c.want)
	}
}

func TestProbesSlowDownToABound(t *testing.T) {
	var h breaker
	for range downAfter {
		h.fail("/", span.Forever, epoch)
	}
	now, want := epoch, firstProbeGap
	for range 20 {
		gap := h.nextProbe.Sub(now)
		equal(t, fmt.Sprint("a gap of ", gap, " fits ", want), want/2 <= gap && gap <= want, true)
		equal(t, "an early probe", h.probe(0, now.Add(gap-1)), false)
		now = now.Add(gap)
		equal(t, "a probe", h.probe(0, now), true)
		equal(t, "a second beside it", h.probe(0, now), false)
		h.probed(now)
		want = min(2*want, lastProbeGap)
	}
}

func TestOneRefusalDoesNotLendWeightToShortTimeouts(t *testing.T) {
	var h breaker
	h.fail("/", span.Forever, epoch)
	for range 50 {
		h.fail("/", time.Second, epoch)
	}
	equal(t, "down for 2s", h.down(Caller{"/", 2 * time.Second}), true)
	equal(t, "down for 3s", h.down(Caller{"/", 3 * time.Second}), false)
}

func TestFailuresFromBeforeAnAnswerDoNotCount(t *testing.T) {
	h := new(Table).Get("a")
	h.Track()
	(&CallState{Host: h}).Record(Result{Signal: Answered, Began: epoch, Took: time.Second})
	for _, began := range []time.Duration{0, time.Second} {
		for range downAfter {
			(&CallState{Host: h}).Record(Result{Signal: Refused, Began: epoch.Add(began), Took: time.Minute})
		}
		equal(t, "down", h.Down(Caller{}), began > 0)
	}
}

func TestPercentile(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= remembered; n++ {
		times := make([]time.Duration, n)
		for i := range times {
			times[i] = time.Duration(rng.IntN(100))
		}
		equal(t, fmt.Sprint("of ", n), percentile95(times), slices.Sorted(slices.Values(times))[n-1-n/20])
	}
}

func TestTableKeepsAHostThatIsInUse(t *testing.T) {
	var table Table
	busy, idle := table.Get("busy"), table.Get("idle")
	equal(t, "found", table.Find("idle"), idle)
	for i := range 10 * sets * ways {
		table.Get(strconv.Itoa(i))
		equal(t, "the busy host", table.Find("busy"), busy)
	}
	equal(t, "the idle host", table.Find("idle"), nil)
}
