package burst

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
)

// lookups is the number of random bursts put to each index.
const lookups = 21

// measureIndex is the paper's figures 10 to 12, for numbers of applications up to the chosen one.
func measureIndex(ctx context.Context, o *Options) error {
	sizes := slices.DeleteFunc([]int{2, 3, 5, 8, 11, 20, 50, 100}, func(n int) bool { return n >= o.Apps })
	sizes = append(sizes, o.Apps)
	table := &experiment.Table{
		Keys:     []string{"apps"},
		Measures: []string{"build_ms", "points", "size_kib", "lookup_ms", "exact_ms", "median_pct", "worst_pct"},
	}
	progress := experiment.NewProgress(o.Log, "The index", len(sizes)*o.Seeds)
	for _, apps := range sizes {
		var runs [][]float64
		for seed := range uint64(o.Seeds) {
			run, err := indexRun(ctx, o, apps, o.FirstSeed+seed)
			if err != nil {
				return err
			}
			runs = append(runs, run)
			progress.Done()
		}
		table.Add([]string{strconv.Itoa(apps)}, runs)
	}
	fmt.Fprintf(o.Results, "The index (%d hosts)\nMedian and worst are its 1 + headroom as a part of the exact plan's, for bursts of up to twice the rates.\n\n", o.Hosts)
	return cmp.Or(table.Print(o.Results), table.SaveCSV(filepath.Join(o.Dir, "index.csv")), plotIndex(table, o.Dir))
}

func indexRun(ctx context.Context, o *Options, apps int, seed uint64) ([]float64, error) {
	p, err := Cluster(seed, apps, o.Hosts, o.Cores)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	index, err := planner.NewIndex(p, planner.Relative)
	if err != nil {
		return nil, err
	}
	build, random := milliseconds(time.Since(start)), rand.New(rand.NewPCG(seed, 2))
	var lookup, exact, quality []float64
	for range lookups {
		rates := make([]float64, apps)
		for q := range rates {
			rates[q] = p.Apps[q].Rate * (1 + random.Float64())
		}
		start = time.Now()
		plan, lookupErr := index.Plan(rates)
		between := time.Now()
		best, err := capacity(withRates(p, func(q int) float64 { return rates[q] }))
		if err = cmp.Or(lookupErr, err, ctx.Err()); err != nil {
			return nil, err
		}
		lookup = append(lookup, milliseconds(between.Sub(start)))
		exact = append(exact, milliseconds(time.Since(between)))
		quality = append(quality, 100*(1+plan.Headroom)/best)
	}
	return []float64{build, float64(index.Len()), float64(index.Bytes()) / 1024, median(lookup), median(exact), median(quality), slices.Min(quality)}, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func plotIndex(table *experiment.Table, dir string) error {
	for _, c := range []struct {
		file, title, unit string
		measures          []string
	}{
		{"build", "Time to build the index", "ms", []string{"build_ms"}},
		{"size", "Size of the index", "KiB", []string{"size_kib"}},
		{"lookup", "Time to make a plan", "ms", []string{"lookup_ms", "exact_ms"}},
	} {
		chart := experiment.Chart{Title: c.title, X: "applications", Y: c.unit}
		for _, measure := range c.measures {
			series, err := table.Series(measure, "apps", "")
			if err != nil {
				return err
			}
			chart.Series = append(chart.Series, series...)
		}
		if err := chart.Save(filepath.Join(dir, "index-"+c.file+".svg")); err != nil {
			return err
		}
	}
	return nil
}
