package balance

import (
	"slices"
	"testing"
	"time"
)

var epoch = time.Unix(1e9, 0)

// after returns the health that follows a pattern of answers (.) and failures (x), repeated.
func after(pattern string, times int) (h Health, everSick bool) {
	for range times {
		for _, c := range pattern {
			h.Record(c == 'x', epoch)
			everSick = everSick || h.Sick(false)
		}
	}
	return h, everSick
}

func TestWhatMakesABackendSick(t *testing.T) {
	for pattern, want := range map[string]bool{"x": true, "x.": true, "x...": true, "x.........": false, "xxx" + string(slices.Repeat([]byte("."), 50)): false} {
		if _, sick := after(pattern, 100); sick != want {
			t.Errorf("%s: got %v", pattern, sick)
		}
	}
	if h, _ := after("x", ejectRun); h.Sick(false) || !h.Sick(true) {
		t.Error("a short run of failures should eject, and no more")
	}
}

func TestWhatHealsIt(t *testing.T) {
	for pattern, want := range map[string]int{"x": 1, ".x": healingRun} {
		h, _ := after(pattern, 50)
		answers := 0
		for ; h.Sick(true) && answers < 100; answers++ {
			h.Record(false, epoch)
		}
		if answers != want {
			t.Errorf("%s: healed after %d answers, want %d", pattern, answers, want)
		}
	}
}

func TestTrialsAreSpacedByTimeAndByCalls(t *testing.T) {
	for gap, want := range map[time.Duration][]int{10 * time.Millisecond: {100, 300, 700, 1500, 2300}, time.Minute: {21, 42, 63, 84, 105}} {
		h, _ := after("x", outageRun)
		var trials []int
		for call := 1; len(trials) < len(want) && call < 10_000; call++ {
			if now := epoch.Add(time.Duration(call) * gap); h.Trial(now) {
				trials = append(trials, call)
				h.Record(true, now)
			}
		}
		if !slices.Equal(trials, want) {
			t.Errorf("a call each %v: trials at %v, want %v", gap, trials, want)
		}
	}
}

func TestOneLateAnswerIsNotSlowness(t *testing.T) {
	for late := range 2 * enough {
		var steady, other Load
		for i := range 2 * enough {
			took := 10 * time.Millisecond
			if steady.Sample(took, epoch); i == late {
				took = time.Second
			}
			if other.Sample(took, epoch); other.muchSlowerThan(steady, epoch) {
				t.Fatalf("slow after answer %d, of which %d was late", i, late)
			}
		}
	}
}

func TestChoose(t *testing.T) {
	load := func(inFlight, ms int, sampled time.Time) (l Load) {
		l.InFlight = inFlight
		for range enough {
			l.Sample(time.Duration(ms)*time.Millisecond, sampled)
		}
		return l
	}
	for name, pair := range map[string][2]Load{ // the first is the better
		"fewer in flight":          {load(1, 30, epoch), load(2, 20, epoch)},
		"over twice as quick":      {load(9, 20, epoch), load(0, 50, epoch)},
		"quicker by a mere moment": {load(0, 4, epoch), load(1, 1, epoch)},
		"slow long ago":            {load(0, 900, epoch.Add(-speedLasts)), load(1, 20, epoch)},
	} {
		for range 20 {
			if Choose(2, func(i int) Load { return pair[i] }, epoch) != 0 {
				t.Fatalf("%s: it took the other", name)
			}
		}
	}
}
