package interactive

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/rebound/rebound/bench/internal/chart"
	"github.com/rebound/rebound/bench/internal/replicas"
)

var svgDir = flag.String("svg", "", "print the tables, and draw the picture into this `folder`")

// A run is one play of a scenario.
type run struct{ during, after replicas.Result }

func runs(t *testing.T, s scenario, c contender) []run {
	all := make([]run, 5)
	for seed := range all {
		all[seed].during, all[seed].after = s.play(t, c, uint64(seed))
	}
	return all
}

func median[T cmp.Ordered](runs []run, measure func(run) T) T {
	values := make([]T, len(runs))
	for i, r := range runs {
		values[i] = measure(r)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func TestReportTables(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	printTable(t, scenarios, func(_ scenario, runs []run) string {
		success := median(runs, func(r run) float64 { return r.during.Success() })
		p99 := median(runs, func(r run) time.Duration { return r.during.Latency(99) })
		load := median(runs, func(r run) float64 { return r.during.Load() })
		// Rounded down, so that 100 means every call.
		return fmt.Sprintf("%g%% %d ms ×%.2f", math.Floor(success*10)/10, p99.Round(ms).Milliseconds(), load)
	})
	printTable(t, []scenario{firstRefuses, firstIsMute, onlyIsMute}, func(s scenario, runs []run) string {
		requests := median(runs, func(r run) int { return len(r.during.Requests[0]) })
		back := median(runs, func(r run) float64 {
			if i := slices.IndexFunc(r.after.Calls, func(c replicas.Call) bool { return c.OK && c.Host == 0 }); i >= 0 {
				return (r.after.Calls[i].Start - warmUp - s.lasts).Seconds()
			}
			return math.Inf(1)
		})
		return fmt.Sprintf("%.1f/s, %.1fs", float64(requests)/s.lasts.Seconds(), back)
	})
}

func printTable(t *testing.T, rows []scenario, cell func(scenario, []run) string) {
	fmt.Printf("\n| Fault | %s |\n|---|%s\n", strings.Join(names(), " | "), strings.Repeat("---:|", len(contenders)))
	for _, s := range rows {
		fmt.Printf("| %s |", s.name)
		for _, c := range contenders {
			fmt.Printf(" %s |", cell(s, runs(t, s, c)))
		}
		fmt.Println()
	}
}

func names() (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return names
}

func TestReportPicture(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	panel := func(s scenario) *plot.Plot { return latencies(t, s) }
	above, below := []*plot.Plot{panel(firstIsMute), panel(flaky)}, []*plot.Plot{panel(fewAreSlow), panel(manyAreSlow)}
	if err := chart.Save(filepath.Join(*svgDir, "interactive.svg"), names(), above, below); err != nil {
		t.Fatal(err)
	}
}

// latencies plots the calls' times by percentile. Its x is the number of nines:
// 1 for the 90th percentile, 2 for the 99th.
func latencies(t *testing.T, s scenario) *plot.Plot {
	const median, last, points = 0.301, 3, 60
	var curves []plotter.XYs
	for _, c := range contenders {
		var all replicas.Result
		for _, r := range runs(t, s, c) {
			all.Calls = append(all.Calls, r.during.Calls...)
		}
		curve := make(plotter.XYs, points+1)
		for i := range curve {
			nines := median + (last-median)*float64(i)/points
			curve[i] = plotter.XY{X: nines, Y: 1000 * all.Latency(100-100*math.Pow(10, -nines)).Seconds()}
		}
		curves = append(curves, curve)
	}
	p := chart.Panel(curves...)
	p.Title.Text, p.Y.Label.Text, p.Y.Min, p.Y.Max = s.name, "ms", 0, 1050*s.limit.Seconds()
	p.X.Tick.Marker = plot.ConstantTicks{{Value: median, Label: "median"}, {Value: 1, Label: "p90"}, {Value: 2, Label: "p99"}, {Value: last, Label: "p99.9"}}
	return p
}
