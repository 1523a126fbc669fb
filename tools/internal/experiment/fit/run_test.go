package fit

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/tools/internal/experiment"
)

func small(t *testing.T) Options {
	t.Helper()
	o := Defaults()
	o.Dir, o.Seeds, o.Size = t.TempDir(), 1, 3000
	o.Loads, o.Hold = []float64{4}, 200*time.Millisecond
	return o
}

func mean(table *experiment.Table, row experiment.Row, measure string) float64 {
	return row.Values[slices.Index(table.Measures, measure)].Mean
}

func TestMethodsAgainstLoad(t *testing.T) {
	table, err := againstLoad(t.Context(), small(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range table.Rows {
		fit, local := mean(table, row, "fit_percent"), mean(table, row, "local_percent")
		if fit < 95 || max(fit, local) > 100 || row.Keys[1] == "1" && min(fit, local) < 100 {
			t.Errorf("%v: FIT has %v%% and local shedding %v%%", row.Keys, fit, local)
		}
	}
	row := table.Rows[len(loads)-1]
	if solver, local := mean(table, row, "solver"), mean(table, row, "local"); math.Abs(solver-0.6) > 1e-9 || math.Abs(local-1.0/3) > 1e-9 {
		t.Errorf("%v: the solver has %v and local shedding %v", row.Keys, solver, local)
	}
}

func TestTablesLoseNoMoreThanTheyState(t *testing.T) {
	table, err := againstBound(t.Context(), small(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range table.Rows {
		if mean(table, row, "lost_percent") > mean(table, row, "stated_percent")+1e-5 || mean(table, row, "cells") > 3000 {
			t.Errorf("%v: %v", row.Keys, row.Values)
		}
	}
}

func TestRunWritesTablesAndPlots(t *testing.T) {
	var results strings.Builder
	o := small(t)
	o.Scenario, o.Results = twoServers(), &results
	if err := Run(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"fit-load.csv": "scenario,10,0.6,", "fit-load-scenario.svg": "<svg", "fit-bound.csv": "inputs,bound_percent,cells",
		"fit-bound-size.svg": "5 inputs", "fit-inputs.csv": "\n200,50,", "fit-inputs-time.svg": "solver_ms",
		"fit-live.csv": "\n4,local,", "fit-live-output.svg": "solver",
	} {
		if data, err := os.ReadFile(filepath.Join(o.Dir, name)); err != nil || !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
	if !strings.Contains(results.String(), "local_percent") {
		t.Errorf("printed %q", results.String())
	}
}

func TestRunStopsAndRefuses(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, small(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	o := small(t)
	o.Parts = []string{"lod"}
	if err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), `"lod"`) {
		t.Errorf("got %v", err)
	}
}
