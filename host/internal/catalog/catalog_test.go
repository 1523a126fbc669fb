package catalog

import (
	"encoding/json"
	"strings"
	"testing"
)

// deployApp is a command as version 1 stores it.
const deployApp = `{"version":1,"deploy":{"name":"app","file":"app.yaml","generation":0,"revision":0,"sources":[{"file":"/in.csv"}],
	"ingresses":["a"],"steps":[{"parent":-1,"service":"top","module":"aa","stateful":true,"config":{"k":1}},{"parent":0,"sink":{"file":"/out"}}]}}`

func refusal(t *testing.T, c *Catalog, index uint64, command string) string {
	t.Helper()
	var r result
	if err := json.Unmarshal(c.Apply(index, []byte(command)), &r); err != nil {
		t.Fatal(err)
	}
	return r.Refusal
}

func TestCommandsAndSnapshots(t *testing.T) {
	c, claim := New(), Claim{App: "app", Generation: 5, Host: "a"}
	if c.State().Outdated(claim) {
		t.Error("a catalog that lags takes a claim for outdated")
	}
	for i, step := range []struct{ command, refusal string }{
		{deployApp, ""},
		{deployApp, "someone else changed app"},
		{`{"version":1,"register":{"mine":{"module":"bb"}}}`, ""},
		{`{"version":1,"confirm":{"app":"app","generation":5,"host":"a"}}`, ""},
		{`{"version":1,"move":{"app":"app","generation":5,"host":"b"}}`, ""},
		{`{"version":1,"confirm":{"app":"app","generation":5,"host":"a"}}`, "removed or moved"},
		{`{"version":2,"remove":"app"}`, "version 2"},
	} {
		if got := refusal(t, c, uint64(5+i), step.command); !strings.Contains(got, step.refusal) || (got == "") != (step.refusal == "") {
			t.Errorf("%s: refused with %q, want %q", step.command, got, step.refusal)
		}
	}
	snapshot, err := c.Snapshot()
	restored := New()
	if err != nil || restored.Restore(snapshot) != nil {
		t.Fatalf("%s does not restore (%v)", snapshot, err)
	}
	state := restored.State()
	if app := state.Apps["app"]; !state.Outdated(claim) || len(state.Modules()) != 2 || app.Sources[0].File != "/in.csv" || app.Steps[1].Sink.File != "/out" {
		t.Errorf("restored %s", snapshot)
	}
	if err := restored.Restore([]byte(`{"version":2}`)); err == nil || restored.State() != state {
		t.Errorf("a snapshot of another version gave %v", err)
	}
}
