package experiment

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSummarizeUsesStudentsT(t *testing.T) {
	got := summarize([]float64{1, 2, 3, 4, 5, math.NaN()})
	if want := 2.131847 * math.Sqrt(2.5/5); got.Mean != 3 || math.Abs(got.Margin-want) > 1e-5 {
		t.Errorf("got %v, want 3 ± %v", got, want)
	}
}

func TestTableBecomesCSVAndAChart(t *testing.T) {
	table, dir := Table{Keys: []string{"policy", "x"}, Measures: []string{"y"}}, t.TempDir()
	table.Add([]string{"a, b", "1"}, [][]float64{{2}, {2}})
	table.Add([]string{"a, b", "2"}, [][]float64{{math.NaN()}})
	table.Add([]string{"never", "2"}, nil)
	series, err := table.Series("y", "x", "policy")
	if err != nil {
		t.Fatal(err)
	}
	chart := Chart{Title: "A title", Series: series}
	for name, c := range map[string]struct {
		save func(string) error
		want string
	}{
		"t.csv": {table.SaveCSV, "policy,x,y,y_margin\n\"a, b\",1,2,0\n\"a, b\",2,,\n"},
		"t.svg": {chart.Save, "A title"},
	} {
		if err := c.save(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		if text, _ := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), c.want) {
			t.Errorf("%s lacks %q", name, c.want)
		}
	}
}
