package experiment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Outcome is a part's table, and its charts by what follows the part's name in the file name.
type Outcome struct {
	Table  *Table
	Charts map[string]Chart
}

// Part is one question of an experiment whose setting is an S.
type Part[S any] struct {
	Name, Title string
	Measure     func(S, context.Context) (Outcome, error)
}

// Output says which parts to run, and where their results go.
type Output struct {
	Parts []string
	// Dir gets the CSV files and plots.
	Dir string
	// Results gets the tables, and Log the progress.
	Results, Log io.Writer
}

// DefaultOutput runs the given parts and prints nothing.
func DefaultOutput(parts ...string) Output {
	return Output{Parts: parts, Dir: "results", Results: io.Discard, Log: io.Discard}
}

// Names lists the names of parts.
func Names[S any](parts []Part[S]) (names []string) {
	for _, p := range parts {
		names = append(names, p.Name)
	}
	return names
}

// Among reports a choice that is empty or not known.
func Among(kind string, chosen, known []string) error {
	if len(chosen) == 0 {
		chosen = []string{""}
	}
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q: choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// Run measures the chosen parts, prints their tables, and saves NAME-PART.csv and the plots of each.
func Run[S any](ctx context.Context, name string, parts []Part[S], setting S, o Output) error {
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	for _, p := range parts {
		if !slices.Contains(o.Parts, p.Name) {
			continue
		}
		fmt.Fprintf(o.Log, "measuring %s\n", p.Name)
		outcome, err := p.Measure(setting, ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(o.Results, "%s\n\n", p.Title)
		if err := outcome.report(o.Results, filepath.Join(o.Dir, name+"-"+p.Name)); err != nil {
			return err
		}
	}
	fmt.Fprintf(o.Log, "wrote CSV files and plots to %s\n", o.Dir)
	return nil
}

func (o Outcome) report(w io.Writer, stem string) error {
	errs := []error{o.Table.Print(w), o.Table.SaveCSV(stem + ".csv")}
	fmt.Fprintln(w)
	for name, chart := range o.Charts {
		errs = append(errs, chart.Save(stem+"-"+name+".svg"))
	}
	return errors.Join(errs...)
}
