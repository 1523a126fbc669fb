//go:build !wasm

package optest

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// Row is a record as encoding/json reads it.
type Row = map[string]any

// Query is a SELECT over the table "records", and the statements that must come before it.
type Query struct{ Before, Select string }

// AskDuckDB returns the rows of each query. columns are as in "id: 'INT', name: 'TEXT'".
func AskDuckDB(t *testing.T, records []string, columns string, queries []Query) [][]Row {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	file := filepath.Join(t.TempDir(), "records.jsonl")
	if err := os.WriteFile(file, []byte(strings.Join(records, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	script := `SET threads = 1; SET autoinstall_known_extensions = false; SET default_null_order = nulls_first; CREATE TABLE records AS FROM read_json('` +
		file + `', columns = {` + columns + `});`
	for _, q := range queries {
		script += q.Before + "SELECT coalesce(json_group_array(q), '[]') FROM (" + q.Select + ") q;\n"
	}
	cmd := exec.CommandContext(t.Context(), "duckdb", "-no-init", "-bail", "-list", "-noheader")
	cmd.Stdin = strings.NewReader(script)
	text, err := cmd.CombinedOutput()
	var answers [][]Row
	if err != nil || json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ",")+"]"), &answers) != nil {
		t.Fatalf("%v: %s", err, text[max(0, len(text)-1000):])
	}
	return answers
}

// Agree checks records against DuckDB's rows, of which there must be some. tolerances has the relative error allowed in a field.
func Agree(t *testing.T, config string, records []string, rows []Row, tolerances map[string]float64) {
	t.Helper()
	if len(records) != len(rows) || len(rows) == 0 {
		t.Fatalf("%s: %d rows, and DuckDB has %d", config, len(records), len(rows))
	}
	for i, text := range records {
		var got Row
		same := json.Unmarshal([]byte(text), &got) == nil && len(got) == len(rows[i])
		for name, value := range rows[i] {
			x, isNumber := got[name].(float64)
			y, wantNumber := value.(float64)
			same = same && (reflect.DeepEqual(got[name], value) || isNumber && wantNumber && math.Abs(x-y) <= tolerances[name]*math.Abs(y))
		}
		if !same {
			t.Fatalf("%s: row %d is %s, but DuckDB has %v", config, i, text, rows[i])
		}
	}
}
