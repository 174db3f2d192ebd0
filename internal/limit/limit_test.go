package limit

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/span"
)

func acquire(t testing.TB, table *Table, r Rules, key string) *Permit {
	t.Helper()
	p, err := table.Acquire(t.Context(), r, Claim{Key: key, Within: span.Forever, Log: deaf{}})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// deaf is a Log that hears nothing.
type deaf struct{}

func (deaf) StoreFailed(error)   {}
func (deaf) LimitChanged(Change) {}

func TestPermitIsGivenBackOnceInAnyOrder(t *testing.T) {
	report := func(p *Permit) { p.Report(ok) }
	for _, steps := range [][]func(*Permit){
		{(*Permit).Release},
		{report, (*Permit).Release, (*Permit).Release},
		{(*Permit).Release, report, (*Permit).Release},
	} {
		p := acquire(t, new(Table), Rules{MaxInFlight: 1}, "")
		for _, step := range steps {
			step(p)
		}
		equal(t, "permits", p.gate.permits, 0)
		equal(t, "pending", p.gate.pending, 0)
	}
}

func TestPermitIsReleasedOnceReportedAndEnded(t *testing.T) {
	report := func(p *Permit) { p.Report(ok) }
	for _, steps := range [][]func(*Permit){{report, (*Permit).End}, {(*Permit).End, report}} {
		p := acquire(t, new(Table), Rules{}, "")
		for i, step := range steps {
			step(p)
			equal(t, "permits", p.gate.permits, 1-i)
		}
	}
}

func TestNilPermitDoesNothing(t *testing.T) {
	var p *Permit
	p.End()
	p.Release()
	equal(t, "pause", p.Paused(), 0)
}

func TestReportedPermitIsReleasedOnCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		p := new(Table).TryAcquire(ctx, Rules{MaxInFlight: 1}, Claim{})
		p.Report(ok)
		cancel()
		synctest.Wait()
		equal(t, "permits", p.gate.permits, 0)
	})
}

func TestReleasedPermitKnowsItsKeysPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := acquire(t, new(Table), Rules{}, "")
		p.Report(comeBackIn(time.Minute))
		p.Release()
		equal(t, "pause", p.Paused(), time.Minute)
	})
}

func TestTryAcquireDoesNotJumpTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, r := new(Table), Rules{MaxInFlight: 1}
		first := acquire(t, table, r, "")
		equal(t, "admitted to a full gate", table.TryAcquire(t.Context(), r, Claim{}) != nil, false)
		waiter := &waiter{route: first.route}
		first.gate.queue.join(waiter)
		first.Release()
		equal(t, "admitted ahead of a waiter", table.TryAcquire(t.Context(), r, Claim{}) != nil, false)
		first.gate.queue.leave(waiter)
		equal(t, "admitted to an open gate", table.TryAcquire(t.Context(), r, Claim{}) != nil, true)
	})
}

func TestTableForgetsKeysThatMatterOnlyAtItsBound(t *testing.T) {
	table, r := new(Table), Rules{Rate: 1.0 / 3600}
	for i := range maxKeys + 10_000 {
		table.TryAcquire(t.Context(), r, Claim{Key: strconv.Itoa(i)}).Release()
	}
	between(t, "keys", len(table.gates), maxKeys*99/100, maxKeys)
}

// Leave is asked each time that a waiter wakes, so it counts the queue's work.
func TestWorkIsLinearInTheCallsThatWait(t *testing.T) {
	for _, calls := range []int{400, 40_000} {
		synctest.Test(t, func(t *testing.T) {
			var wakes, sent atomic.Int64
			var wg sync.WaitGroup
			table, claim := new(Table), Claim{Within: span.Forever, Log: deaf{}, Leave: func(time.Duration) bool { return wakes.Add(1) < 0 }}
			for range calls {
				wg.Go(func() {
					p, err := table.Acquire(t.Context(), Rules{MaxInFlight: 100}, claim)
					if err != nil {
						t.Error(err)
					}
					defer p.Release()
					if time.Sleep(ms); sent.Add(1)%50 == 0 {
						p.Report(comeBackIn(ms))
						return
					}
					p.Report(ok)
				})
			}
			wg.Wait()
			between(t, "wakes for each call", float64(wakes.Load())/float64(calls), 1, 12)
		})
	}
}

func TestTableShrinksOnceItsKeysAreIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = usualKeys
		table := new(Table)
		use := func(prefix string, a Answer) {
			for i := range 3 * most {
				p := acquire(t, table, Rules{}, prefix+strconv.Itoa(i))
				p.Report(a)
				p.Release()
			}
		}
		use("paused", comeBackIn(time.Minute))
		equal(t, "keys", len(table.gates), 3*most)
		time.Sleep(time.Minute)
		use("idle", ok)
		between(t, "keys", len(table.gates), most/2, most)
	})
}

func unhindered(t testing.TB, table *Table) func() {
	ctx, claim := t.Context(), Claim{Key: "api.test", Within: span.Forever, Log: deaf{}}
	answer := Answer{Verdict: Accepted, Header: http.Header{"Content-Type": {"text/plain"}}}
	return func() {
		p := table.TryAcquire(ctx, Rules{MaxInFlight: 1000}, claim)
		if p == nil {
			t.Error("not admitted")
		}
		p.End()
		p.Report(answer)
	}
}

func TestUnhinderedRequestAllocatesOnlyItsPermit(t *testing.T) {
	equal(t, "allocations", testing.AllocsPerRun(100, unhindered(t, new(Table))), 1)
}

func BenchmarkUnhindered(b *testing.B) {
	request := unhindered(b, new(Table))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			request()
		}
	})
}
