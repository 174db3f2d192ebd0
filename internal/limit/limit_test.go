package limit

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/span"
)

func acquire(t testing.TB, table *Table, r Rules, key string) *Permit {
	t.Helper()
	p, err := table.Acquire(t.Context(), r, Claim{Key: key, Within: span.Forever})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (t *Table) keys() (n int) {
	for i := range t.shards {
		n += len(t.shards[i].gates)
	}
	return n
}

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
			step(nil)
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
			step(nil)
			equal(t, "permits", p.gate.permits, 1-i)
		}
	}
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
		equal(t, "pause of nil", (*Permit)(nil).Paused(), 0)
	})
}

func TestTryAcquireDoesNotJumpTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, r := new(Table), Rules{MaxInFlight: 1}
		first := acquire(t, table, r, "")
		equal(t, "admitted to a full gate", table.TryAcquire(t.Context(), r, Claim{}) != nil, false)
		waiter := first.gate.queue.join(time.Now(), time.Now(), 0)
		first.Release()
		equal(t, "admitted ahead of a waiter", table.TryAcquire(t.Context(), r, Claim{}) != nil, false)
		first.gate.queue.leave(waiter)
		equal(t, "admitted to an open gate", table.TryAcquire(t.Context(), r, Claim{}) != nil, true)
	})
}

func TestTryAcquireCannotReserveASharedRate(t *testing.T) {
	store := struct{ Store }{} // panics if it is called
	equal(t, "with a Rate", new(Table).TryAcquire(t.Context(), Rules{Rate: 1, Store: store}, Claim{}) != nil, false)
	equal(t, "without", new(Table).TryAcquire(t.Context(), Rules{Store: store}, Claim{}) != nil, true)
}

func TestTableShrinksOnceItsKeysAreIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = shards * perShard
		table := new(Table)
		use := func(prefix string, a Answer) {
			for i := range 3 * most {
				p := acquire(t, table, Rules{}, prefix+strconv.Itoa(i))
				p.Report(a)
				p.Release()
			}
		}
		use("paused", comeBackIn(time.Minute))
		equal(t, "keys", table.keys(), 3*most)
		time.Sleep(time.Minute)
		use("idle", ok)
		between(t, "keys", table.keys(), most/2, most)
	})
}

func unhindered(t testing.TB, table *Table) func() {
	ctx, claim := t.Context(), Claim{Key: "api.test", Within: span.Forever}
	answer := Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/plain"}}}
	return func() {
		p, err := table.Acquire(ctx, Rules{MaxInFlight: 1000}, claim)
		if err != nil {
			t.Error(err)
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
