package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"
)

// report gathers the results, and prints them as Markdown tables.
type report struct {
	rows    []row
	sqlRows []sqlRow
	figures []figure
}

// sqlRow is one query's medians. flink is its CPU less that of starting, or zero if it did not run.
type sqlRow struct {
	name       string
	weir, duck usage
	flink      time.Duration
}

// row is one query's medians. bento is zero if it did not run.
type row struct {
	name               string
	records            int
	weir, plain, bento usage
}

type figure struct {
	name   string
	value  float64
	target string
}

func (r *report) note(name string, value float64) {
	r.figures = append(r.figures, figure{name, value, ""})
}

func (r *report) atLeast(name string, value, goal float64) {
	r.figures = append(r.figures, figure{name, value, verdict("at least", goal, value >= goal)})
}

func (r *report) atMost(name string, value, goal float64) {
	r.figures = append(r.figures, figure{name, value, verdict("at most", goal, value <= goal)})
}

func verdict(bound string, goal float64, met bool) string {
	if met {
		return fmt.Sprintf("%s %g: met", bound, goal)
	}
	return fmt.Sprintf("%s %g: **missed**", bound, goal)
}

// compareWindow sets the windowed mean against the filter, if both ran.
func (r *report) compareWindow() {
	find := func(q query) int { return slices.IndexFunc(r.rows, func(r row) bool { return r.name == q.name }) }
	if window, filter := find(windowQuery), find(filterQuery); window >= 0 && filter >= 0 {
		r.atMost("window: CPU over the filter's", ratio(r.rows[window].weir.cpu, r.rows[filter].weir.cpu), 2)
	}
}

// compareNexmark gives the geometric means over the Nexmark queries that ran.
func (r *report) compareNexmark() {
	var overDuck, overFlink []float64
	for _, row := range r.sqlRows {
		if !strings.HasPrefix(row.name, "nexmark-") {
			continue
		}
		overDuck = append(overDuck, ratio(row.weir.cpu, row.duck.cpu))
		if row.flink != 0 {
			overFlink = append(overFlink, ratio(row.weir.cpu, row.flink))
		}
	}
	if len(overDuck) > 0 {
		r.note(fmt.Sprintf("nexmark: CPU over DuckDB's, geometric mean of %d", len(overDuck)), stat.GeometricMean(overDuck, nil))
	}
	if len(overFlink) > 0 {
		r.atMost(fmt.Sprintf("nexmark: CPU over Flink's, geometric mean of %d", len(overFlink)), stat.GeometricMean(overFlink, nil), 0.333)
	}
}

func (r *report) print(w io.Writer) {
	if len(r.rows) > 0 {
		fmt.Fprint(w, "\n| Workload | Weir, ns | Plain Go, ns | Bento, ns | Bento / Weir | Weir / Go | Weir, million/s | Weir, MB | Bento, MB |\n"+
			"|---|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	}
	for _, row := range r.rows {
		fmt.Fprintf(w, "| %s |", row.name)
		for _, value := range []float64{
			each(row.weir.cpu, row.records), each(row.plain.cpu, row.records), each(row.bento.cpu, row.records),
			ratio(row.bento.cpu, row.weir.cpu), ratio(row.weir.cpu, row.plain.cpu),
			float64(row.records) / 1e6 / row.weir.wall.Seconds(), megabytes(row.weir.peak), megabytes(row.bento.peak),
		} {
			fmt.Fprintf(w, " %s |", number(value))
		}
		fmt.Fprintln(w)
	}
	if len(r.sqlRows) > 0 {
		fmt.Fprint(w, "\n| Workload | Weir, s | DuckDB, s | Flink, s | Weir, MB | DuckDB, MB |\n|---|--:|--:|--:|--:|--:|\n")
	}
	for _, row := range r.sqlRows {
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", row.name, number(row.weir.cpu.Seconds()), number(row.duck.cpu.Seconds()),
			number(row.flink.Seconds()), number(megabytes(row.weir.peak)), number(megabytes(row.duck.peak)))
	}
	if len(r.figures) > 0 {
		fmt.Fprint(w, "\n| Figure | Measured | Target |\n|---|--:|---|\n")
	}
	for _, f := range r.figures {
		fmt.Fprintf(w, "| %s | %s | %s |\n", f.name, number(f.value), f.target)
	}
}

// number has about three digits. Zero stands for what was not measured.
func number(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func ratio(a, b time.Duration) float64            { return float64(a) / float64(b) }
func each(cpu time.Duration, records int) float64 { return float64(cpu) / float64(records) }
func milliseconds(d time.Duration) float64        { return ratio(d, time.Millisecond) }
func megabytes(bytes int64) float64               { return float64(bytes) / 1e6 }
