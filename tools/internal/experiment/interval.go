// Package experiment holds what the experiments share: intervals, tables, charts and progress.
package experiment

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is the level of every Interval.
const Confidence = 0.90

// Interval is a mean and half the width of its confidence interval.
type Interval struct{ Mean, Margin float64 }

// summarize gives Student's interval for the mean. It passes over samples that
// are NaN; the mean of none is NaN, and the margin of one is 0.
func summarize(samples []float64) Interval {
	samples = slices.DeleteFunc(slices.Clone(samples), math.IsNaN)
	switch len(samples) {
	case 0:
		return Interval{Mean: math.NaN()}
	case 1:
		return Interval{Mean: samples[0]}
	}
	n := float64(len(samples))
	mean, deviation := stat.MeanStdDev(samples, nil)
	t := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile((1 + Confidence) / 2)
	return Interval{mean, t * deviation / math.Sqrt(n)}
}

// String gives "mean ± margin" to about three digits, or "-" if there is no mean.
func (i Interval) String() string {
	if math.IsNaN(i.Mean) {
		return "-"
	}
	decimals := 2
	if size := math.Abs(i.Mean); size >= 100 {
		decimals = 0
	} else if size >= 10 {
		decimals = 1
	}
	return strconv.FormatFloat(i.Mean, 'f', decimals, 64) + " ± " + strconv.FormatFloat(i.Margin, 'f', decimals, 64)
}
