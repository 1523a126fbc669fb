package costtable

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/kit"
)

func readBack(t *testing.T, data []byte) (Table, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "table")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestCSVAndJSONHoldTheSame(t *testing.T) {
	table := New([]kit.Cost{{
		Name: `a,"b"`, CPU: 1.5e-7, Selectivity: 0.1, Bytes: 3, CPUPerBatch: 4, CPULow: 5, CPUHigh: 6, Spread: 7,
		BytesIn: 8, Memory: 9, Startup: 10, RecordsPerCore: 11, Records: 12, Hash: "ff",
		CPUBase: 13, CPUPerByte: 14, Fit: 0.5, CPURead: 15, Host: "h", Stateful: true, Warnings: []string{"x", "y"},
	}})
	var asCSV bytes.Buffer
	asJSON, _ := json.Marshal(table)
	if err := table.WriteCSV(&asCSV); err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{asJSON, asCSV.Bytes()} {
		if got, err := readBack(t, data); err != nil || !reflect.DeepEqual(got, table) {
			t.Errorf("%s read back as %+v, %v", data, got, err)
		}
	}
	var keys struct{ Services []map[string]json.RawMessage }
	_ = json.Unmarshal(asJSON, &keys)
	header, _, _ := strings.Cut(strings.Replace(asCSV.String(), ",version", "", 1), "\n")
	if want := slices.Sorted(maps.Keys(keys.Services[0])); !slices.Equal(slices.Sorted(strings.SplitSeq(header, ",")), want) {
		t.Errorf("CSV has the columns %s, and JSON the keys %s", header, want)
	}
}

func TestReadRefuses(t *testing.T) {
	for data, want := range map[string]string{
		"":                                "lacks the columns",
		"service   spin\n":                "lacks the columns",
		"name,cpu\nspin,fast\n":           `row 2: cpu is "fast"`,
		`{"services":[]}`:                 "no services",
		`{"version":2,"services":[{}]}`:   "version 2",
		"name,cpu,version\nspin,1e-6,2\n": "version 2",
	} {
		if _, err := readBack(t, []byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func TestCompare(t *testing.T) {
	cost := func(name string, cpu, margin float64) kit.Cost {
		return kit.Cost{Name: name, CPU: cpu, CPULow: cpu - margin, CPUHigh: cpu + margin}
	}
	earlier := New([]kit.Cost{cost("a", 10, 1), cost("b", 10, 1)})
	for _, test := range []struct {
		now     kit.Cost
		verdict string
		fails   bool
	}{
		{cost("b", 20, 1), "slower", true},
		{cost("b", 12, 0), "same", false},  // within the tolerance
		{cost("b", 20, 10), "same", false}, // within the noise
		{cost("b", 5, 1), "faster", false},
		{cost("c", 20, 1), "not compared", true},
	} {
		var out strings.Builder
		err := New([]kit.Cost{test.now}).Compare(&out, earlier, 0.25)
		if (err != nil) != test.fails || !strings.HasSuffix(out.String(), test.verdict+"\n") {
			t.Errorf("%+v: %v\n%s", test.now, err, &out)
		}
	}
	renamed := New([]kit.Cost{cost("v2", 10, 1)})
	if err := renamed.Compare(io.Discard, New([]kit.Cost{cost("v1", 10, 1)}), 0.25); err != nil {
		t.Errorf("two tables of one service each: %v", err)
	}
}

func TestALargerInputIsNoRegression(t *testing.T) {
	lined := kit.Cost{CPU: 30, BytesIn: 20, CPUBase: 10, CPUPerByte: 1, Fit: 1}
	plain := kit.Cost{CPU: 30, BytesIn: 20}
	for _, test := range []struct {
		before, now kit.Cost
		verdict     string
	}{
		{lined, kit.Cost{CPU: 410, BytesIn: 400}, "same"},
		{lined, kit.Cost{CPU: 820, BytesIn: 400}, "slower"},
		{lined, kit.Cost{CPU: 30, BytesIn: 5}, "slower"},
		{plain, kit.Cost{CPU: 410, BytesIn: 400, CPUBase: 10, CPUPerByte: 1, Fit: 1}, "same"},
		{plain, kit.Cost{CPU: 820, BytesIn: 400, CPUBase: 20, CPUPerByte: 2, Fit: 1}, "slower"},
		{plain, kit.Cost{CPU: 600, BytesIn: 400}, "larger input"},
		{plain, kit.Cost{CPU: 90, BytesIn: 24}, "slower"},
	} {
		var out strings.Builder
		err := New([]kit.Cost{test.now}).Compare(&out, New([]kit.Cost{test.before}), 0.25)
		if (err != nil) != (test.verdict == "slower") || !strings.HasSuffix(out.String(), test.verdict+"\n") {
			t.Errorf("%+v: %v\n%s", test, err, &out)
		}
	}
}
