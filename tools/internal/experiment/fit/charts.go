package fit

import (
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/tools/internal/experiment"
)

// lines gives a series for each measure against the key x.
func lines(table *experiment.Table, x string, measures ...string) (all []experiment.Series, err error) {
	for _, measure := range measures {
		series, err := table.Series(measure, x, "")
		if err != nil {
			return nil, err
		}
		all = append(all, series...)
	}
	return all, nil
}

func loadCharts(table *experiment.Table) (map[string]experiment.Chart, error) {
	charts := map[string]experiment.Chart{}
	for rows := range slices.Chunk(table.Rows, len(loads)) {
		name, one := rows[0].Keys[0], experiment.Table{Keys: table.Keys, Measures: table.Measures, Rows: rows}
		series, err := lines(&one, "load", "solver", "fit", "local")
		if err != nil {
			return nil, err
		}
		charts[name] = experiment.Chart{Title: name, X: "offered load ÷ capacity", Y: "weighted output a second", Series: series}
	}
	return charts, nil
}

func boundCharts(table *experiment.Table) (map[string]experiment.Chart, error) {
	const x = "error bound (%)"
	size, sizeErr := table.Series("cells", "bound_percent", "inputs")
	took, tookErr := table.Series("fit_ms", "bound_percent", "inputs")
	return map[string]experiment.Chart{
		"size": {Title: "Table size", X: x, Y: "log10 of cells", Series: logarithms(size, 1)},
		"time": {Title: "Time for all hosts", X: x, Y: "log10 of microseconds", Series: logarithms(took, 1e3)},
	}, errors.Join(sizeErr, tookErr)
}

// logarithms rescales series that are keyed by a number of inputs, in place.
func logarithms(all []experiment.Series, scale float64) []experiment.Series {
	for i := range all {
		all[i].Name += " inputs"
		for j, p := range all[i].Points {
			all[i].Points[j].Y = experiment.Interval{Mean: math.Log10(max(1, p.Y.Mean*scale))}
		}
	}
	return all
}

func inputCharts(table *experiment.Table) (map[string]experiment.Chart, error) {
	const x = "competing inputs"
	lost, lostErr := lines(table, "inputs", "stated_percent", "lost_percent")
	took, tookErr := lines(table, "inputs", "fit_ms", "solver_ms")
	return map[string]experiment.Chart{
		"error": {Title: "FIT's stated and actual error", X: x, Y: "% of the optimum", Series: lost},
		"time":  {Title: "Time to decide", X: x, Y: "ms", Series: took},
	}, errors.Join(lostErr, tookErr)
}
