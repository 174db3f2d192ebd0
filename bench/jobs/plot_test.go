package jobs

import (
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/rebound/rebound/bench/internal/chart"
	"github.com/rebound/rebound/bench/internal/jobs"
)

// A column of the picture is one job: items done above, refusals below.
type column struct {
	job, title string
	length     time.Duration
}

var columns = []column{
	{"GitHub's headers", "3,000 items; 500 a minute, said in headers", 400 * time.Second},
	{"Bucket of 5/s, then 100/s", "5,000 items; 5 a second, and 100 from 120s on", 400 * time.Second},
}

// savePicture takes each column's results, in the order of contenders.
func savePicture(dir string, results [][]jobs.Result) error {
	var above, below []*plot.Plot
	for i, c := range columns {
		done := c.panel(results[i], func(r jobs.Result) []time.Duration { return r.Accepted })
		refused := c.panel(results[i], func(r jobs.Result) []time.Duration { return r.Refused })
		done.Title.Text, done.Y.Label.Text = c.title, "items done"
		refused.X.Label.Text, refused.Y.Label.Text = "seconds", "requests refused"
		above, below = append(above, done), append(below, refused)
	}
	var names []string
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return chart.Save(filepath.Join(dir, "jobs.svg"), names, above, below)
}

// panel counts each run's events up to each time, until the run ends.
func (c column) panel(results []jobs.Result, events func(jobs.Result) []time.Duration) *plot.Plot {
	const steps = 200
	curves := make([]plotter.XYs, len(results))
	for i, r := range results {
		for now := time.Duration(0); now <= min(c.length, r.Took+c.length/steps); now += c.length / steps {
			n, _ := slices.BinarySearch(events(r), now)
			curves[i] = append(curves[i], plotter.XY{X: now.Seconds(), Y: float64(n)})
		}
	}
	p := chart.Panel(curves...)
	p.X.Min, p.X.Max, p.Y.Min = 0, c.length.Seconds(), 0
	p.Y.Tick.Marker = plot.TickerFunc(thousands)
	return p
}

func thousands(_, most float64) (ticks []plot.Tick) {
	for n := 0; float64(n) <= most; n += 1000 {
		ticks = append(ticks, plot.Tick{Value: float64(n), Label: strconv.Itoa(n)})
	}
	return ticks
}
