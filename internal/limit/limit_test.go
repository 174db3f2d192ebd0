package limit

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/span"
)

func admit(t testing.TB, table *Table, r Rules, key string) *Place {
	t.Helper()
	p := new(Place)
	if err := table.Admit(t.Context(), r, Claim{Key: key, Within: span.Forever}, p); err != nil {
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

func TestPlaceIsGivenBackOnceInAnyOrder(t *testing.T) {
	report := func(p *Place) { p.Report(ok) }
	for _, steps := range [][]func(*Place){
		{(*Place).Release},
		{report, (*Place).Release, (*Place).Release},
		{(*Place).Release, report, (*Place).Release},
	} {
		p := admit(t, new(Table), Rules{MaxInFlight: 1}, "")
		for _, step := range steps {
			step(p)
			step(new(Place))
		}
		equal(t, "places", p.gate.places, 0)
		equal(t, "pending", p.gate.pending, 0)
	}
}

func TestTryAdmitDoesNotJumpTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, r := new(Table), Rules{MaxInFlight: 1}
		first := admit(t, table, r, "")
		equal(t, "admitted to a full gate", table.TryAdmit(r, Claim{}, new(Place)), false)
		waiter := first.gate.queue.join(time.Now(), time.Now(), 0)
		first.Release()
		equal(t, "admitted ahead of a waiter", table.TryAdmit(r, Claim{}, new(Place)), false)
		first.gate.queue.leave(waiter)
		equal(t, "admitted to an open gate", table.TryAdmit(r, Claim{}, new(Place)), true)
	})
}

func TestTryAdmitCannotBookASharedRate(t *testing.T) {
	store := struct{ Store }{} // panics if it is called
	equal(t, "with a Rate", new(Table).TryAdmit(Rules{Rate: 1, Store: store}, Claim{}, new(Place)), false)
	equal(t, "without", new(Table).TryAdmit(Rules{Store: store}, Claim{}, new(Place)), true)
}

func TestTableShrinksOnceItsKeysAreIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = shards * perShard
		table := new(Table)
		use := func(prefix string, a Answer) {
			for i := range 3 * most {
				p := admit(t, table, Rules{}, prefix+strconv.Itoa(i))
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
		var p Place
		if err := table.Admit(ctx, Rules{MaxInFlight: 1000}, claim, &p); err != nil {
			t.Error(err)
		}
		p.Report(answer)
		p.Release()
	}
}

func TestUnhinderedRequestAllocatesNothing(t *testing.T) {
	equal(t, "allocations", testing.AllocsPerRun(100, unhindered(t, new(Table))), 0)
}

func BenchmarkUnhindered(b *testing.B) {
	request := unhindered(b, new(Table))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			request()
		}
	})
}
