package experiment

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Table has rows that are named by Keys and hold an Interval for each of Measures.
type Table struct {
	Keys, Measures []string
	Rows           []Row
}

// Row is one line of a Table.
type Row struct {
	Keys   []string
	Values []Interval
	// single says that the row is of one run, and so has no margins.
	single bool
}

// Add appends a row that summarizes runs, each of which has a value for every measure.
func (t *Table) Add(keys []string, runs [][]float64) {
	row := Row{Keys: keys, single: len(runs) == 1}
	for m := range t.Measures {
		samples := make([]float64, len(runs))
		for i, run := range runs {
			samples[i] = run[m]
		}
		row.Values = append(row.Values, summarize(samples))
	}
	t.Rows = append(t.Rows, row)
}

// Print writes the table in aligned columns.
func (t *Table) Print(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, strings.Join(slices.Concat(t.Keys, t.Measures), "\t"))
	for _, row := range t.Rows {
		cells := slices.Clone(row.Keys)
		for _, v := range row.Values {
			text := v.String()
			if row.single {
				text, _, _ = strings.Cut(text, " ±")
			}
			cells = append(cells, text)
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	return out.Flush()
}

// SaveCSV writes the keys, then NAME and NAME_margin for each measure. Both are empty where there is no mean.
func (t *Table) SaveCSV(path string) error {
	header := slices.Clone(t.Keys)
	for _, name := range t.Measures {
		header = append(header, name, name+"_margin")
	}
	records := [][]string{header}
	for _, row := range t.Rows {
		cells := slices.Clone(row.Keys)
		for _, v := range row.Values {
			if math.IsNaN(v.Mean) {
				cells = append(cells, "", "")
			} else {
				cells = append(cells, strconv.FormatFloat(v.Mean, 'g', 6, 64), strconv.FormatFloat(v.Margin, 'g', 6, 64))
			}
		}
		records = append(records, cells)
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

// Series gives a measure against the key x, which holds numbers. There is a series
// for each value of the key by, or one named after the measure if by is empty.
func (t *Table) Series(measure, x, by string) ([]Series, error) {
	m, xi, bi := slices.Index(t.Measures, measure), slices.Index(t.Keys, x), slices.Index(t.Keys, by)
	if m < 0 || xi < 0 || bi < 0 && by != "" {
		return nil, fmt.Errorf("the table has no %q against %q by %q", measure, x, by)
	}
	var all []Series
	for _, row := range t.Rows {
		at, err := strconv.ParseFloat(row.Keys[xi], 64)
		if err != nil {
			return nil, err
		}
		name := measure
		if bi >= 0 {
			name = row.Keys[bi]
		}
		i := slices.IndexFunc(all, func(s Series) bool { return s.Name == name })
		if i < 0 {
			i = len(all)
			all = append(all, Series{Name: name})
		}
		all[i].Points = append(all[i].Points, Point{at, row.Values[m]})
	}
	return all, nil
}
