package experiment

import (
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// mostMarked is the length up to which a series has marks and error bars.
const mostMarked = 24

// Chart is a line chart with error bars.
type Chart struct {
	Title, X, Y string
	Series      []Series
}

// Series is one line.
type Series struct {
	Name   string
	Points []Point
}

// Point is a measurement at X. One whose mean is NaN is not drawn.
type Point struct {
	X float64
	Y Interval
}

type points []Point

func (p points) Len() int                { return len(p) }
func (p points) XY(i int) (x, y float64) { return p[i].X, p[i].Y.Mean }
func (p points) YError(i int) (low, top float64) {
	return min(p[i].Y.Margin, math.Abs(p[i].Y.Mean)), p[i].Y.Margin
}

// Save draws the chart in the format of the path's extension, such as .svg or .png.
func (c *Chart) Save(path string) error {
	p := plot.New()
	p.Title.Text = c.Title
	p.X.Label.Text = c.X
	p.Y.Label.Text = c.Y
	p.Legend.Top = true
	p.Legend.Left = true
	p.Add(plotter.NewGrid())
	for i, s := range c.Series {
		if err := draw(p, s, i); err != nil {
			return err
		}
	}
	p.Y.Min = min(p.Y.Min, 0)
	if p.Y.Max > 0 {
		p.Y.Max *= 1 + 0.07*float64(len(c.Series)) // room for the legend
	}
	if p.X.Max > p.X.Min {
		p.X.Max += (p.X.Max - p.X.Min) / 30 // room for the last label
	}
	return p.Save(17*vg.Centimeter, 12*vg.Centimeter, path)
}

func draw(p *plot.Plot, s Series, style int) error {
	data := points(slices.DeleteFunc(slices.Clone(s.Points), func(p Point) bool { return math.IsNaN(p.Y.Mean) }))
	if len(data) == 0 {
		return nil
	}
	line, marks, err := plotter.NewLinePoints(data)
	if err != nil {
		return err
	}
	bars, err := plotter.NewYErrorBars(data)
	if err != nil {
		return err
	}
	color := plotutil.DarkColors[style%len(plotutil.DarkColors)]
	line.Color = color
	marks.Color = color
	bars.Color = color
	line.Dashes = plotutil.Dashes(style)
	marks.Shape = plotutil.Shape(style)
	p.Add(line)
	if len(data) > mostMarked {
		p.Legend.Add(s.Name, line)
		return nil
	}
	p.Add(marks, bars)
	p.Legend.Add(s.Name, line, marks)
	return nil
}
