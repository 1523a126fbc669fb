package burst

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/sim"
)

const (
	// traceStep is how long one row of a trace lasts.
	traceStep = 500 * time.Millisecond
	// leastOfMean keeps a rate from falling so low that its buffer holds no batch.
	leastOfMean = 0.25
)

// ReadTraces reads a CSV file, or those in a folder. The last column is a count; the first row may be a header.
func ReadTraces(path string) ([][]float64, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		trace, err := readTrace(path)
		return [][]float64{trace}, err
	}
	var traces [][]float64
	for _, entry := range entries {
		if strings.EqualFold(filepath.Ext(entry.Name()), ".csv") {
			trace, err := readTrace(filepath.Join(path, entry.Name()))
			if err != nil {
				return nil, err
			}
			traces = append(traces, trace)
		}
	}
	if traces == nil {
		return nil, fmt.Errorf("%s holds no .csv file", path)
	}
	return traces, nil
}

func readTrace(path string) ([]float64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var trace []float64
	for reader, first := csv.NewReader(bytes.NewReader(text.Decode(data))), true; ; first = false {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		switch count, err := strconv.ParseFloat(strings.TrimSpace(row[len(row)-1]), 64); {
		case err == nil && count >= 0 && !math.IsInf(count, 1):
			trace = append(trace, count)
		case err == nil || !first:
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %q is not a count", path, line, row[len(row)-1])
		}
	}
	if len(trace) == 0 || slices.Max(trace) == 0 {
		return nil, fmt.Errorf("%s has no count above 0", path)
	}
	return trace, nil
}

// traceBurst gives each application a random stretch of a trace, with its base rate for the
// trace's mean, then scales all so that the busiest moment takes a part of the capacity.
func traceBurst(o *Options, p *planner.Problem, random *rand.Rand) (func(float64) load, error) {
	steps, shapes := int((o.Length+tail)/traceStep), make([][]float64, len(p.Apps))
	for q := range shapes {
		trace := o.Traces[q%len(o.Traces)]
		mean, start := stat.Mean(trace, nil), random.IntN(len(trace))
		for i := range steps {
			shapes[q] = append(shapes[q], p.Apps[q].Rate*max(leastOfMean, trace[(start+i)%len(trace)]/mean))
		}
	}
	tightest := math.Inf(1)
	for i := range steps {
		room, err := utmost(p, func(at float64) (float64, error) {
			further, err := capacity(withRates(p, func(q int) float64 { return at * shapes[q][i] }))
			return at * further, err
		})
		if err != nil {
			return nil, err
		}
		tightest = min(tightest, room)
	}
	return func(level float64) load {
		scale := tightest * level / 100
		l := load{withRates(p, func(q int) float64 { return scale * stat.Mean(shapes[q], nil) }), map[string]sim.Schedule{}}
		for q, app := range l.problem.Apps {
			schedule := sim.Schedule{{At: 0, Value: app.Rate}}
			for i, rate := range shapes[q] {
				schedule = append(schedule, sim.Step{At: o.burstStart() + time.Duration(i)*traceStep, Value: scale * rate})
			}
			l.rates[app.Name] = schedule
		}
		return l
	}, nil
}
