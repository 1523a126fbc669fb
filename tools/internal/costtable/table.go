// Package costtable writes, reads and compares the tables of "weir profile".
package costtable

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/tools/internal/console"
)

// version is that of the JSON and CSV forms.
const version = 1

// Table is a cost table, as JSON has it.
type Table struct {
	Version  int        `json:"version"`
	Services []kit.Cost `json:"services"`
}

// New returns a table of the present version.
func New(services []kit.Cost) Table { return Table{Version: version, Services: services} }

// WriteText writes the table for people: a column for each service.
func (t Table) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, line := range []struct {
		label string
		cell  func(kit.Cost) string
	}{
		{"service", label},
		{"kind", func(c kit.Cost) string { return Kind(c.Stateful, c.Keyed) }},
		{"CPU per record", func(c kit.Cost) string { return console.Seconds(c.CPU) }},
		{"  95% interval", func(c kit.Cost) string { return console.Seconds(c.CPULow) + " to " + console.Seconds(c.CPUHigh) }},
		{"  spread of batches", func(c kit.Cost) string { return console.Percent(c.Spread) }},
		{"  by size", describeLine},
		{"CPU per empty batch", func(c kit.Cost) string { return console.Seconds(c.CPUPerBatch) }},
		{"records/s per core", func(c kit.Cost) string { return console.Count(int64(c.RecordsPerCore)) }},
		{"selectivity", func(c kit.Cost) string { return fmt.Sprintf("%.4g", c.Selectivity) }},
		{"bytes per record in", func(c kit.Cost) string { return fmt.Sprintf("%.1f", c.BytesIn) }},
		{"bytes per record out", func(c kit.Cost) string { return fmt.Sprintf("%.1f", c.Bytes) }},
		{"memory", func(c kit.Cost) string { return console.Size(c.Memory) }},
		{"start-up", func(c kit.Cost) string { return console.Seconds(c.Startup) }},
		{"records sampled", func(c kit.Cost) string { return console.Count(c.Records) }},
	} {
		fmt.Fprint(out, line.label)
		for _, cost := range t.Services {
			fmt.Fprint(out, "\t", line.cell(cost))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// label names a row, with its host if it has one.
func label(c kit.Cost) string {
	if c.Host != "" {
		return c.Name + "@" + c.Host
	}
	return c.Name
}

func describeLine(c kit.Cost) string {
	if c.Fit == 0 {
		return "sizes too alike"
	}
	return fmt.Sprintf("%s + %s/KiB, R² %.2f", console.Seconds(c.CPUBase), console.Seconds(1024*c.CPUPerByte), c.Fit)
}

// Kind is the word for whether a service remembers, and how.
func Kind(stateful, keyed bool) string {
	switch {
	case keyed:
		return "keyed"
	case stateful:
		return "stateful"
	}
	return "stateless"
}

// column ties a CSV column to a field. Just one of the pointers is set.
type column struct {
	name   string
	text   *string
	number *float64
	count  *int64
	flag   *bool
}

func columns(c *kit.Cost) []column {
	return []column{
		{name: "name", text: &c.Name}, {name: "cpu", number: &c.CPU},
		{name: "selectivity", number: &c.Selectivity}, {name: "bytes", number: &c.Bytes},
		{name: "cpu_per_batch", number: &c.CPUPerBatch}, {name: "cpu_low", number: &c.CPULow},
		{name: "cpu_high", number: &c.CPUHigh}, {name: "spread", number: &c.Spread},
		{name: "bytes_in", number: &c.BytesIn}, {name: "memory", count: &c.Memory},
		{name: "startup", number: &c.Startup}, {name: "records_per_core", number: &c.RecordsPerCore},
		{name: "records", count: &c.Records}, {name: "hash", text: &c.Hash},
	}
}

// laterColumns follow the version, so that a program that counts columns finds the others where they were.
func laterColumns(c *kit.Cost) []column {
	return []column{
		{name: "cpu_base", number: &c.CPUBase}, {name: "cpu_per_byte", number: &c.CPUPerByte}, {name: "fit", number: &c.Fit},
		{name: "cpu_read", number: &c.CPURead}, {name: "host", text: &c.Host}, {name: "keyed", flag: &c.Keyed}, {name: "cpu_home", number: &c.CPUHome},
		{name: "cpu_write", number: &c.CPUWrite}, {name: "cpu_local", number: &c.CPULocal},
		{name: "hop_cpu", number: &c.HopCPU}, {name: "hop_cpu_per_byte", number: &c.HopCPUPerByte},
	}
}

func (c column) String() string {
	switch {
	case c.text != nil:
		return *c.text
	case c.flag != nil:
		return strconv.FormatBool(*c.flag)
	case c.count != nil:
		return strconv.FormatInt(*c.count, 10)
	default:
		return strconv.FormatFloat(*c.number, 'g', -1, 64)
	}
}

func (c column) set(cell string) (err error) {
	switch {
	case c.text != nil:
		*c.text = cell
	case c.flag != nil:
		*c.flag = strings.EqualFold(cell, "true") // A spreadsheet saves TRUE.
	case c.count != nil:
		*c.count, err = strconv.ParseInt(cell, 10, 64)
	default:
		*c.number, err = strconv.ParseFloat(cell, 64)
	}
	return err
}

// WriteCSV writes a row for each service, under the names that JSON has.
func (t Table) WriteCSV(w io.Writer) error {
	rows := make([][]string, 1+len(t.Services))
	for _, c := range columns(new(kit.Cost)) {
		rows[0] = append(rows[0], c.name)
	}
	rows[0] = append(rows[0], "stateful", "warnings", "version")
	for _, c := range laterColumns(new(kit.Cost)) {
		rows[0] = append(rows[0], c.name)
	}
	for i, cost := range t.Services {
		for _, c := range columns(&cost) {
			rows[i+1] = append(rows[i+1], c.String())
		}
		rows[i+1] = append(rows[i+1], strconv.FormatBool(cost.Stateful), strings.Join(cost.Warnings, " | "), strconv.Itoa(t.Version))
		for _, c := range laterColumns(&cost) {
			rows[i+1] = append(rows[i+1], c.String())
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// Read reads the names and figures of a table that was written as JSON or CSV.
func Read(path string) (Table, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Table{}, err
	}
	var t Table
	data = bytes.TrimSpace(text.Decode(data))
	if bytes.HasPrefix(data, []byte("{")) {
		t, err = parseJSON(data)
	} else {
		t, err = parseCSV(data)
	}
	switch {
	case err != nil:
	case t.Version > version:
		err = fmt.Errorf("it has version %d, and this Weir reads up to %d", t.Version, version)
	case len(t.Services) == 0:
		err = errors.New("it has no services")
	default:
		return t, nil
	}
	return Table{}, fmt.Errorf("%s is not a table from 'weir profile --json' or '--csv': %w", path, err)
}

// parseJSON also takes the table of weir services, which gives what is read under its applications.
func parseJSON(data []byte) (Table, error) {
	var file struct {
		Version  int
		Services []json.RawMessage
		Apps     []status.ScenarioApp
		PerByte  float64 `json:"hop_cpu_per_byte"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return Table{}, err
	}
	t := Table{Version: file.Version}
	for _, text := range file.Services {
		row := kit.Cost{Selectivity: 1}
		if err := json.Unmarshal(text, &row); err != nil {
			return t, err
		}
		if i := slices.IndexFunc(file.Apps, func(a status.ScenarioApp) bool { return strings.HasPrefix(row.Name, a.Name+"/1:") }); i >= 0 {
			row.BytesIn = file.Apps[i].Bytes
			row.CPURead = file.Apps[i].CPU
			row.HopCPU = file.Apps[i].HopCPU
			row.HopCPUPerByte = file.PerByte
		}
		for _, app := range file.Apps {
			row.CPUWrite += written(app.ScenarioBranch, "", row.Name)
		}
		t.Services = append(t.Services, row)
	}
	return t, nil
}

// written is what the sinks of a branch, which feeder feeds, spend on an output record of a service.
func written(branch status.ScenarioBranch, feeder, service string) (cpu float64) {
	for _, stage := range branch.Stages {
		for _, inner := range stage.Split {
			cpu += written(inner, feeder, service)
		}
		feeder = stage.Service
	}
	if branch.Sink != nil && feeder == service {
		cpu += branch.Sink.CPU
	}
	return cpu
}

func parseCSV(data []byte) (t Table, err error) {
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return t, err
	}
	if len(rows) == 0 || !slices.Contains(rows[0], "name") || !slices.Contains(rows[0], "cpu") {
		return t, errors.New("its first line lacks the columns name and cpu")
	}
	t.Services = make([]kit.Cost, len(rows)-1)
	var stated int64
	for i, row := range rows[1:] {
		cost := &t.Services[i]
		cost.Selectivity = 1
		var warnings string
		others := []column{{name: "version", count: &stated}, {name: "stateful", flag: &cost.Stateful}, {name: "warnings", text: &warnings}}
		for _, c := range slices.Concat(columns(cost), laterColumns(cost), others) {
			if at := slices.Index(rows[0], c.name); at >= 0 && c.set(row[at]) != nil {
				return t, fmt.Errorf("row %d: %s is %q, not a number", i+2, c.name, row[at])
			}
		}
		if warnings != "" {
			cost.Warnings = strings.Split(warnings, " | ")
		}
	}
	t.Version = int(stated)
	return t, nil
}
