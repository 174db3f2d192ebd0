// Package chart draws the pictures of the docs: a grid of line plots, with one
// legend under it.
package chart

import (
	"bytes"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Sizes, in points.
const width, rowHeight, legendHeight = 760, 203, 24

// styles has the subject's first. The colours are Okabe and Ito's, which
// colour-blind readers can tell apart.
var styles = []draw.LineStyle{
	{Color: color.RGBA{0, 114, 178, 255}, Width: 2.5},
	{Color: color.RGBA{213, 94, 0, 255}, Width: 1.2},
	{Color: color.RGBA{0, 158, 115, 255}, Width: 1.2, Dashes: []vg.Length{5, 2}},
	{Color: color.RGBA{204, 121, 167, 255}, Width: 1.2},
	{Color: color.RGBA{60, 60, 60, 255}, Width: 1.2, Dashes: []vg.Length{2, 2}},
	{Color: color.RGBA{230, 159, 0, 255}, Width: 1.2, Dashes: []vg.Length{7, 2, 1, 2}},
}

func init() { plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"} }

// Panel returns a plot of at most six curves, in the order of the legend. The
// first stands out. The caller sets the title and the axes.
func Panel(curves ...plotter.XYs) *plot.Plot {
	p := plot.New()
	for i, curve := range curves {
		p.Add(&plotter.Line{XYs: curve, LineStyle: styles[i]})
	}
	return p
}

// Save writes rows of panels to an SVG file. The legend names their curves.
func Save(path string, legend []string, rows ...[]*plot.Plot) error {
	height := vg.Length(len(rows))*rowHeight + legendHeight
	svg := vgsvg.New(width, height)
	canvas := draw.New(svg)
	canvas.SetColor(color.White) // or a dark theme would hide the text
	canvas.Fill(canvas.Path())
	drawLegend(draw.Crop(canvas, 0, 0, 0, legendHeight-height), legend)
	tiles := draw.Tiles{Rows: len(rows), Cols: len(rows[0]), PadX: 24, PadY: 12, PadTop: 8, PadLeft: 8, PadRight: 16}
	for row, cells := range plot.Align(rows, tiles, draw.Crop(canvas, 0, 0, legendHeight, 0)) {
		for col, cell := range cells {
			rows[row][col].Draw(cell)
		}
	}
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}

func drawLegend(strip draw.Canvas, names []string) {
	tiles := draw.Tiles{Rows: 1, Cols: len(names), PadLeft: 50, PadBottom: 6}
	for i, name := range names {
		legend := plot.NewLegend()
		legend.Left, legend.TextStyle.Font.Size = true, 11
		legend.Add(name, &plotter.Line{LineStyle: styles[i]})
		legend.Draw(tiles.At(strip, i, 0))
	}
}
