package storms

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/rebound/rebound/bench/internal/chart"
	"github.com/rebound/rebound/bench/internal/storm"
)

// A column shows one scenario: load above, success below.
type column struct {
	scenario, title string
	seconds         int
}

var pictures = map[string][]column{
	"storms.svg": {
		{"Burst", "1,000 calls at once; down for 2s", 10},
		{"Overload", "200 calls/s; room for 250; down from 10s to 20s", 120},
	},
	"storms-hard.svg": {
		{"Rate limit, 3,000 calls", "3,000 calls at once; 50 a second pass", 90},
		{"Overload, 100 clients", "The overload, from 100 separate clients", 120},
	},
}

// drawn leaves out DisableThrottle, whose line would lie on go-retryablehttp's.
var drawn = []string{"rebound", "go-retryablehttp", "failsafe-go budget", "failsafe-go breaker", "AWS standard"}

func TestReportPictures(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	for file, columns := range pictures {
		var above, below []*plot.Plot
		for _, c := range columns {
			load, success := c.panels(t)
			above, below = append(above, load), append(below, success)
		}
		if err := chart.Save(filepath.Join(*svgDir, file), drawn, above, below); err != nil {
			t.Fatal(err)
		}
	}
}

func (c column) panels(t *testing.T) (load, success *plot.Plot) {
	scenarios := append(storm.Targets(), hard()...)
	s := scenarios[slices.IndexFunc(scenarios, func(s storm.Scenario) bool { return s.Name == c.scenario })]
	var loads, successes []plotter.XYs
	for _, name := range drawn {
		who := contenders[slices.IndexFunc(contenders, func(c contender) bool { return c.name == name })]
		r := play(t, s, who, 1)[0]
		loads, successes = append(loads, requestsPerSecond(r, c.seconds)), append(successes, succeededSoFar(r, c.seconds))
	}
	load, success = chart.Panel(loads...), chart.Panel(successes...)
	load.X.Min, load.Y.Min, success.X.Min, success.Y.Min, success.Y.Max = 0, 0, 0, 0, 100
	load.Title.Text, load.Y.Label.Text = c.title, "requests per second"
	success.X.Label.Text, success.Y.Label.Text = "seconds", "% succeeded so far"
	return load, success
}

// requestsPerSecond draws a step for each second.
func requestsPerSecond(r storm.Result, seconds int) plotter.XYs {
	counts := make([]float64, seconds)
	for _, at := range r.Requests {
		if second := int(at / time.Second); second < seconds {
			counts[second]++
		}
	}
	var points plotter.XYs
	for second, n := range counts {
		points = append(points, plotter.XY{X: float64(second), Y: n}, plotter.XY{X: float64(second + 1), Y: n})
	}
	return points
}

// succeededSoFar is the share of the calls begun by each time that had succeeded by then.
func succeededSoFar(r storm.Result, seconds int) plotter.XYs {
	points := make(plotter.XYs, 120)
	for i := range points {
		now := time.Duration(seconds) * time.Second * time.Duration(i+1) / time.Duration(len(points))
		var begun, succeeded float64
		for _, c := range r.Calls {
			if c.Start < now {
				begun++
			}
			if c.OK && c.End <= now {
				succeeded++
			}
		}
		points[i] = plotter.XY{X: now.Seconds(), Y: 100 * succeeded / begun}
	}
	return points
}
