//go:build unix

package redisrebound_test

import (
	"context"
	"crypto/fips140"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/redisrebound"
)

// These tests count in hours, so that the time that they take is lost in rounding.

// A reservation is what Take returned, to the nearest hour.
type reservation struct {
	hours  int
	booked bool
}

func hours(d time.Duration) int { return int(math.Round(d.Hours())) }

// expect asks for one reservation for each that it wants.
func expect(t *testing.T, s rebound.Store, key string, every time.Duration, burst int, want ...reservation) {
	t.Helper()
	var got []reservation
	for range want {
		wait, booked, err := s.Take(t.Context(), key, every, burst)
		must(t, err)
		got = append(got, reservation{hours(wait), booked})
	}
	if !slices.Equal(got, want) {
		t.Errorf("key %s: got reservations %v, want %v", key, got, want)
	}
}

func TestPermitsAreSpacedAfterTheBurst(t *testing.T) {
	s := redisrebound.New(startServer(t).client)
	expect(t, s, "one", time.Hour, 1, reservation{0, true}, reservation{1, true}, reservation{2, true})
	expect(t, s, "zero", time.Hour, 0, reservation{0, true}, reservation{1, true})
	expect(t, s, "three", time.Hour, 3, reservation{0, true}, reservation{0, true}, reservation{0, true}, reservation{1, true}, reservation{2, true})
}

func TestNoPermitIsReservedTwice(t *testing.T) {
	s := redisrebound.New(startServer(t).client)
	got := make([]int, 100)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			wait, _, err := s.Take(t.Context(), "k", time.Hour, 1)
			if err != nil {
				t.Error(err)
			}
			got[i] = hours(wait)
		})
	}
	wg.Wait()
	slices.Sort(got)
	for i := range got {
		if got[i] != i {
			t.Fatalf("got reservations at hours %v, want one at each", got)
		}
	}
}

func TestWithoutARateNothingIsSpacedOrStored(t *testing.T) {
	srv := startServer(t)
	s := redisrebound.New(srv.client)
	expect(t, s, "k", 0, 1, reservation{0, true}, reservation{0, true})
	must(t, s.Pause(t.Context(), "k", 0))
	must(t, s.Pause(t.Context(), "k", -time.Hour))
	if keys := srv.keys(); len(keys) > 0 {
		t.Errorf("got keys %q, want none", keys)
	}

	expect(t, s, "k", time.Hour, 1, reservation{0, true})
	expect(t, s, "k", 0, 1, reservation{0, true}) // whatever the Rate of other processes
}

func TestTheLongestPauseHolds(t *testing.T) {
	s := redisrebound.New(startServer(t).client)
	for _, step := range []struct{ pause, left int }{{2, 2}, {1, 2}, {3, 3}} {
		must(t, s.Pause(t.Context(), "k", time.Duration(step.pause)*time.Hour))
		expect(t, s, "k", time.Hour, 1, reservation{step.left, false})
		expect(t, s, "k", 0, 1, reservation{step.left, false})
	}
	expect(t, s, "other", time.Hour, 1, reservation{0, true})
}

// setClock does to a key what moving the server's clock by d would.
func (s *server) setClock(key string, d time.Duration) {
	must(s.t, s.client.HIncrByFloat(s.t.Context(), "rebound:v1:"+key, "at", -float64(d.Microseconds())).Err())
}

func TestAPauseReservesNothingAndKeepsWhatWasReserved(t *testing.T) {
	srv := startServer(t)
	s := redisrebound.New(srv.client)
	expect(t, s, "k", 5*time.Hour, 1, reservation{0, true})
	must(t, s.Pause(t.Context(), "k", 2*time.Hour))
	expect(t, s, "k", 5*time.Hour, 1, reservation{2, false}, reservation{2, false})
	srv.setClock("k", 2*time.Hour)
	expect(t, s, "k", 5*time.Hour, 1, reservation{3, true})
}

func TestIdleTimeEarnsOneBurstAtMost(t *testing.T) {
	srv := startServer(t)
	s := redisrebound.New(srv.client)
	expect(t, s, "k", time.Hour, 2, reservation{0, true})
	srv.setClock("k", 100*time.Hour)
	expect(t, s, "k", time.Hour, 2, reservation{0, true}, reservation{0, true}, reservation{1, true})
}

func TestAClockThatIsSetBackAddsNoWait(t *testing.T) {
	srv := startServer(t)
	s := redisrebound.New(srv.client)
	must(t, s.Pause(t.Context(), "k", time.Hour))
	srv.setClock("k", -24*time.Hour)
	expect(t, s, "k", time.Hour, 1, reservation{1, false})
	srv.setClock("k", time.Hour)
	expect(t, s, "k", time.Hour, 1, reservation{0, true})
}

func TestKeysHaveAPrefixAndAVersion(t *testing.T) {
	srv := startServer(t)
	expect(t, redisrebound.New(srv.client), "k", time.Hour, 1, reservation{0, true})
	expect(t, redisrebound.New(srv.client, redisrebound.WithPrefix("crawl:")), "k", time.Hour, 1, reservation{0, true})
	got, want := slices.Sorted(slices.Values(srv.keys())), []string{"crawl:v1:k", "rebound:v1:k"}
	if !slices.Equal(got, want) {
		t.Errorf("got keys %q, want %q", got, want)
	}
}

func TestAKeyLastsAsLongAsItsReservationsOrItsPause(t *testing.T) {
	srv := startServer(t)
	s, ctx := redisrebound.New(srv.client), t.Context()
	lasts := func(want int) {
		t.Helper()
		if ttl := srv.client.PTTL(ctx, "rebound:v1:k").Val(); hours(ttl) != want {
			t.Errorf("the key expires in %v, want %dh", ttl, want)
		}
	}
	expect(t, s, "k", time.Hour, 1, reservation{0, true}, reservation{1, true})
	lasts(2)
	must(t, s.Pause(ctx, "k", time.Hour))
	lasts(2)
	must(t, s.Pause(ctx, "k", 3*time.Hour))
	lasts(3)

	expect(t, s, "brief", time.Nanosecond, 1, reservation{0, true})
	await(t, "the brief key to expire", func() bool { return len(srv.keys()) == 1 })
}

func TestHugeValuesDoNotOverflow(t *testing.T) {
	s := redisrebound.New(startServer(t).client)
	const longest = 2_500_000
	expect(t, s, "every", math.MaxInt64, 1, reservation{0, true}, reservation{longest, true}, reservation{longest, true})
	expect(t, s, "burst", math.MaxInt64, math.MaxInt, reservation{0, true}, reservation{0, true})
	must(t, s.Pause(t.Context(), "pause", math.MaxInt64))
	expect(t, s, "pause", 0, 1, reservation{longest, false})
}

func TestErrorsNameTheCause(t *testing.T) {
	srv := startServer(t)
	s, ctx := redisrebound.New(srv.client), t.Context()
	must(t, srv.client.Set(ctx, "rebound:v1:taken", "by someone else", 0).Err())
	for _, tc := range []struct {
		key   string
		every time.Duration
		burst int
		want  string
	}{
		{"k", -time.Second, 1, "every (-1s)"},
		{"k", time.Second, -1, "burst (-1)"},
		{"taken", time.Second, 1, "WRONGTYPE"},
	} {
		if _, booked, err := s.Take(ctx, tc.key, tc.every, tc.burst); booked || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("got booked %v and error %v, want an error with %q", booked, err, tc.want)
		}
	}

	ended, cancel := context.WithCancel(ctx)
	cancel()
	if err := s.Pause(ended, "k", time.Second); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v, want %v", err, context.Canceled)
	}
}

func TestNewRefusesANilClient(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "needs a Redis client") {
			t.Errorf("got panic %q, want one that asks for a client", got)
		}
	}()
	redisrebound.New(nil)
}

func TestItWorksWithOnlyFIPSAlgorithms(t *testing.T) {
	if !fips140.Enabled() { // the mode is fixed when a process starts
		startServer(t) // skips, if the child would
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "GODEBUG=fips140=only")
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	srv := startServer(t)
	s := redisrebound.New(srv.client)
	expect(t, s, "k", time.Hour, 1, reservation{0, true})
	must(t, srv.client.ScriptFlush(t.Context()).Err()) // as after a restart
	expect(t, s, "k", time.Hour, 1, reservation{1, true})
	if got, want := srv.keys(), []string{"rebound:v1:k"}; !slices.Equal(got, want) {
		t.Errorf("got keys %q, want %q", got, want)
	}
}

func TestKeysSpreadOverACluster(t *testing.T) {
	t.Parallel()
	client, nodes := startCluster(t)
	s := redisrebound.New(client)
	for i := range 30 {
		key := strconv.Itoa(i)
		expect(t, s, key, time.Hour, 1, reservation{0, true}, reservation{1, true})
		must(t, s.Pause(t.Context(), key, 5*time.Hour))
		expect(t, s, key, time.Hour, 1, reservation{5, false})
	}
	for i, node := range nodes {
		if len(node.keys()) == 0 {
			t.Errorf("node %d has no key", i)
		}
	}
}
