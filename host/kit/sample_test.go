package kit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/host/status"
)

var passAll = kit.Service{Name: "spin", Config: json.RawMessage(`{"rounds": 1}`)}

func TestAnApplicationIsTestedWithItsOrderNamesAndBranches(t *testing.T) {
	t.Parallel()
	a, b := write(t, "a.csv", "t,n\n1,1\n3,3\n"), write(t, "b.csv", "t,n\n2,2\n")
	app := write(t, "app.yaml", fmt.Sprintf(`
source: [{name: a, file: %q}, {name: b, file: %q, follow: true}]
order: t
stages:
  - {service: select, config: {fields: {n: n, of: meta("source")}}}
  - split:
      - {stages: [{service: aggregate, config: {values: {sum: sum(n)}}}], sink: {file: total.jsonl}}
      - {sink: {file: all.jsonl}}
`, a, b))
	var out strings.Builder
	counts, err := kit.TestApp(t.Context(), app, kit.Input{}, kit.TestOptions{Output: &out, Origin: true})
	want := fmt.Sprintf(`sink 2	%[1]s line 2	{"n":1,"of":"a"}
sink 2	%[2]s line 2	{"n":2,"of":"b"}
sink 2	%[1]s line 3	{"n":3,"of":"a"}
sink 1	-	{"sum":6}
`, a, b)
	if err != nil || out.String() != want || counts != (kit.Counts{Read: 3, Emitted: 4}) {
		t.Errorf("got %+v, %v, and\n%s", counts, err, &out)
	}
	if beside, _ := os.ReadDir(filepath.Dir(app)); len(beside) != 1 {
		t.Errorf("the test left %v", beside)
	}
}

func TestRejectedRecordsComeBackAsTheyWereAndEachResultIsAFile(t *testing.T) {
	t.Parallel()
	var lines []byte
	for _, was := range []status.Rejection{
		{Source: "in/a.png", Unit: "file", RecordBase64: []byte("\x89PNG\n")},
		{Source: "other/A.png", Unit: "file", Record: "two\nlines"},
		{Source: "in/..", Unit: "file"},
		{Source: "day.csv", Unit: "line", Position: 12, Record: "{}"},
	} {
		was.Version = status.Version
		was.Stage = "mine"
		line, _ := json.Marshal(was)
		lines = append(append(lines, line...), '\n')
	}
	var out strings.Builder
	dir := filepath.Join(t.TempDir(), "new")
	input := kit.Input{File: write(t, "rejected.jsonl", string(lines)), Format: "rejected"}
	if _, err := kit.Test(t.Context(), passAll, input, kit.TestOptions{Output: &out, Origin: true, Folder: dir}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a.png": "\x89PNG\n", "A-2.png": "two\nlines", "3": "", "4": "{}"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	if !strings.HasPrefix(out.String(), "in/a.png\t") || !strings.HasSuffix(out.String(), "day.csv line 12\t"+filepath.Join(dir, "4")+"\n") {
		t.Errorf("it printed\n%s", &out)
	}
}
