package storms

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/bench/internal/storm"
)

var svgDir = flag.String("svg", "", "print the tables, and draw the pictures into this `folder`")

const runs = 5

// hard adds a larger backlog of slow requests, which has too little time to clear.
func hard() []storm.Scenario {
	return slices.Insert(storm.Hard(), 1, storm.Scenario{
		Name: "The same, 300 calls", Calls: 300, Timeout: 5 * time.Second, Service: 300 * time.Millisecond, Server: storm.Down(0, 2*time.Second),
	})
}

func play(t *testing.T, s storm.Scenario, c contender, n int) []storm.Result {
	if s.Delay != 0 {
		t.Fatalf("%s sets Delay, but the contenders all have the default waits", s.Name)
	}
	results := make([]storm.Result, n)
	for i := range results {
		synctest.Test(t, func(*testing.T) { results[i] = s.Run(c.client, uint64(i)) })
	}
	return results
}

func TestTargets(t *testing.T) {
	t.Parallel()
	for _, s := range storm.Targets() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			n := runs
			switch {
			case s.MinSuccess == 0:
				n = 1 // an outage takes longest to play, and always ends alike
			case s.Calls > 10_000:
				n = 3 // so many calls vary little
			}
			if score := storm.Median(play(t, s, contenders[0], n)); !score.Meets(s) {
				t.Errorf("got %+v; want success %v, load %v, peak %v", score, s.MinSuccess, s.MaxLoad, s.MaxPeak)
			}
		})
	}
}

// A comparison means nothing if a peer is wired up to retry less.
func TestContendersHaveTheSameAttemptsAndDelays(t *testing.T) {
	for _, c := range contenders {
		for _, model := range []storm.Model{storm.Down(0, time.Hour), storm.RateLimit(0)} {
			requests := play(t, storm.Scenario{Calls: 1, Service: time.Nanosecond, Server: model}, c, 1)[0].Requests
			if len(requests) != attempts {
				t.Fatalf("%s made %d attempts, want %d", c.name, len(requests), attempts)
			}
			for i := range attempts - 1 {
				if gap := requests[i+1] - requests[i]; gap < time.Second<<i || gap > 2*time.Second<<i+1 {
					t.Errorf("%s waited %v after attempt %d", c.name, gap, i+1)
				}
			}
		}
	}
}

// Nor does it if a peer may go on after the deadline.
func TestContendersKeepToTheDeadline(t *testing.T) {
	const deadline = 5 * time.Second
	for _, c := range contenders {
		for _, service := range []time.Duration{time.Millisecond, time.Minute} {
			s := storm.Scenario{Calls: 1, Timeout: deadline, Service: service, Server: storm.Down(0, time.Hour)}
			if end := play(t, s, c, 1)[0].Calls[0].End; end < time.Second || end > deadline {
				t.Errorf("%s, %v a request: the call ended after %v", c.name, service, end)
			}
		}
	}
}

func TestReportTables(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	t.Run("targets", func(t *testing.T) { printTable(t, contenders, storm.Targets()) })
	t.Run("hard", func(t *testing.T) { printTable(t, contenders, hard()) })
	t.Run("variations", func(t *testing.T) { printTable(t, contenders, storm.Variations()) })
}

func printTable(t *testing.T, contenders []contender, scenarios []storm.Scenario) {
	fmt.Print("\n| Scenario |")
	for _, c := range contenders {
		fmt.Printf(" %s |", c.name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("---:|", len(contenders)))
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			fmt.Printf("| %s |", s.Name)
			for _, c := range contenders {
				fmt.Printf(" %s |", cell(s, storm.Median(play(t, s, c, runs))))
			}
			fmt.Println()
		})
	}
}

func cell(s storm.Scenario, score storm.Score) string {
	// Rounded down, so that 100 means every call.
	text := fmt.Sprintf("%g%% ×%.2f", float64(int(score.Success*10))/10, score.Load)
	if s.MaxPeak > 0 {
		text += fmt.Sprintf(", peak %d", score.Peak)
	}
	return text
}
