package jobs

import (
	"bytes"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/rebound/rebound/internal/jobs"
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

// styles are in the order of contenders, in the colours of the storms' pictures.
var styles = []draw.LineStyle{
	{Color: color.RGBA{0, 114, 178, 255}, Width: 2.5},
	{Color: color.RGBA{213, 94, 0, 255}, Width: 1.2},
	{Color: color.RGBA{230, 159, 0, 255}, Width: 1.2},
	{Color: color.RGBA{204, 121, 167, 255}, Width: 1.2},
	{Color: color.RGBA{0, 158, 115, 255}, Width: 1.2, Dashes: []vg.Length{5, 2}},
	{Color: color.RGBA{60, 60, 60, 255}, Width: 1.2, Dashes: []vg.Length{2, 2}},
}

// savePicture takes each column's results, in the order of contenders.
func savePicture(dir string, results [][]jobs.Result) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	const width, height, legendHeight = 760, 430, 24
	panels := make([][]*plot.Plot, 2)
	for i, c := range columns {
		done, err := c.panel(results[i], func(r jobs.Result) []time.Duration { return r.Accepted })
		if err != nil {
			return err
		}
		refused, err := c.panel(results[i], func(r jobs.Result) []time.Duration { return r.Refused })
		if err != nil {
			return err
		}
		done.Title.Text, done.Y.Label.Text = c.title, "items done"
		refused.X.Label.Text, refused.Y.Label.Text = "seconds", "requests refused"
		panels[0], panels[1] = append(panels[0], done), append(panels[1], refused)
	}

	svg := vgsvg.New(width, height)
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	drawLegend(draw.Crop(canvas, 0, 0, 0, legendHeight-height))
	tiles := draw.Tiles{Rows: 2, Cols: len(columns), PadX: 24, PadY: 12, PadTop: 8, PadLeft: 8, PadRight: 12}
	for row, cells := range plot.Align(panels, tiles, draw.Crop(canvas, 0, 0, legendHeight, 0)) {
		for col, cell := range cells {
			panels[row][col].Draw(cell)
		}
	}
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "jobs.svg"), out.Bytes(), 0o644)
}

func drawLegend(strip draw.Canvas) {
	tiles := draw.Tiles{Rows: 1, Cols: len(contenders), PadLeft: 30, PadBottom: 6}
	for i, c := range contenders {
		legend := plot.NewLegend()
		legend.Left, legend.TextStyle.Font.Size = true, 11
		legend.Add(c.name, &plotter.Line{LineStyle: styles[i]})
		legend.Draw(tiles.At(strip, i, 0))
	}
}

// panel counts each run's events up to each time, until the run ends.
func (c column) panel(results []jobs.Result, events func(jobs.Result) []time.Duration) (*plot.Plot, error) {
	const steps = 200
	p := plot.New()
	for i, r := range results {
		var points plotter.XYs
		for now := time.Duration(0); now <= min(c.length, r.Took+c.length/steps); now += c.length / steps {
			n, _ := slices.BinarySearch(events(r), now)
			points = append(points, plotter.XY{X: now.Seconds(), Y: float64(n)})
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return nil, err
		}
		line.LineStyle = styles[i]
		p.Add(line)
	}
	p.X.Min, p.X.Max, p.Y.Min = 0, c.length.Seconds(), 0
	p.Y.Tick.Marker = plot.TickerFunc(thousands)
	return p, nil
}

func thousands(_, most float64) (ticks []plot.Tick) {
	for n := 0; float64(n) <= most; n += 1000 {
		ticks = append(ticks, plot.Tick{Value: float64(n), Label: strconv.Itoa(n)})
	}
	return ticks
}
