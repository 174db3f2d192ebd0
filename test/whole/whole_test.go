// Package whole tests all features together, on loopback sockets and under faults.
//
// A seed draws a scene: a policy, its servers and its calls. The seed does not fix
// the scheduler or the jitter, so a failure may need several runs to come back:
//
//	go test ./test/whole -seed 1234 -calls 1 -count 100    # that scene alone
//	go test ./test/whole -race -v -calls 50000             # a long run
package whole

import (
	"flag"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"
)

const (
	callsPerScene = 32
	scenesAtOnce  = 4
	scenesPerWave = 32 // goroutines cannot be told apart by scene, so they are counted between waves
	usualCalls    = scenesPerWave * callsPerScene

	ms = time.Millisecond
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first scene; the others count up from it")
	callCount = flag.Int("calls", usualCalls, "how many calls to make, rounded up to whole scenes")
)

// wanted are the cases without which a run would prove little.
var wanted = []string{
	"body: read to EOF", "body: read to EOF after a resume", "body: refused a changed version",
	"call: hedged", "call: failed over to an endpoint", "call: moved to another address", "call: held by the Limiter",
	"write: saved by a retry", "write: applied, and MaybeApplied", "write: failed, and not MaybeApplied",
	"reason: success", "reason: attempts", "reason: budget", "reason: deadline", "reason: canceled", "reason: unsafe",
	"asked: a quick Store", "asked: a slow Store", "asked: a failing Store", "asked: a frozen Store",
	"fault: GOAWAY that leaves a stream out", "fault: " + lateUnavailable.name, "fault: " + refusedStream.name,
}

func TestEverythingTogetherUnderFaults(t *testing.T) {
	seen, seed, tick := new(tally), *firstSeed, ms
	play := func(scenes int) {
		succeeded := playWave(t, seed, scenes, tick, seen)
		t.Logf("seeds from %d, at a tick of %v: %.0f%% of calls succeeded", seed, tick, 100*succeeded)
		seed, tick = seed+uint64(scenes), nextTick(tick, succeeded)
	}
	for left := (*callCount + callsPerScene - 1) / callsPerScene; left > 0 && !t.Failed(); left -= scenesPerWave {
		play(min(left, scenesPerWave))
	}
	if *callCount >= usualCalls {
		for extra := 0; extra < 10 && !t.Failed() && len(seen.rare(wanted)) > 0; extra++ {
			play(scenesPerWave)
		}
		if rare := seen.rare(wanted); len(rare) > 0 && !t.Failed() {
			t.Errorf("the draw hardly reached %q", rare)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(seen.counts)) {
		t.Logf("%7d  %s", seen.counts[name], name)
	}
}

// nextTick fits the scenes' unit of time to the machine. About half of all calls
// should succeed. On a starved machine nearly all time out, which proves little.
func nextTick(tick time.Duration, succeeded float64) time.Duration {
	switch {
	case succeeded < 0.15:
		tick *= 4
	case succeeded < 0.35:
		tick *= 2
	case succeeded > 0.45:
		tick = tick * 3 / 4
	}
	return min(max(tick.Truncate(ms/10), ms), 32*ms)
}

// playWave plays n scenes, and returns the share of calls that succeeded. It checks
// them while their servers are up and their contexts live, since ending those would
// hide a leak.
func playWave(t *testing.T, seed uint64, n int, tick time.Duration, seen *tally) (succeeded float64) {
	var scenes []*scene
	for i := range uint64(n) {
		s := drawScene(t, seed+i, tick, seen)
		defer s.close()
		scenes = append(scenes, s)
	}
	var wg sync.WaitGroup
	turns := make(chan struct{}, scenesAtOnce)
	for _, s := range scenes {
		wg.Go(func() {
			if s.patient { // it mostly sleeps, and should not be the last to start
				s.startCalls()
			} else {
				turns <- struct{}{}
				s.startCalls()
				<-turns
			}
			s.running.Wait()
			checkPermits(s)
		})
	}
	wg.Wait()
	checkNothingIsLeft(t, scenes)
	for _, s := range scenes {
		checkChanges(s)
		for _, c := range s.calls {
			checkCall(c)
			if count(c); c.succeeded() {
				succeeded++
			}
		}
	}
	return succeeded / float64(n*callsPerScene)
}

// within reports whether done is closed within d. It counts short naps instead of
// reading the clock, so d stretches while the process is starved or frozen.
func within(d time.Duration, done <-chan struct{}) bool {
	const nap = 20 * ms
	for ; d > 0; d -= nap {
		select {
		case <-done:
			return true
		case <-time.After(min(d, nap)):
		}
	}
	return false
}
