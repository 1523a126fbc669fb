package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/overlay"
)

// deployApp is a command as version 1 stores it.
const deployApp = `{"version":1,"deploy":{"name":"app","file":"app.yaml","generation":0,"revision":0,"sources":[{"file":"/in.csv"}],
	"ingresses":["a"],"steps":[{"parent":-1,"service":"top","module":"aa","stateful":true,"config":{"k":1}},{"parent":0,"sink":{"file":"/out"}}]}}`

func refusal(t *testing.T, c *Catalog, index uint64, command string) string {
	t.Helper()
	if err := c.Check([]byte(command)); err != nil {
		t.Fatal(err)
	}
	var r result
	if err := json.Unmarshal(c.Apply(index, []byte(command)), &r); err != nil {
		t.Fatal(err)
	}
	return r.Refusal
}

func TestCommandsAndSnapshots(t *testing.T) {
	c, seat := New(spec.Complete), Seat{App: "app", Generation: 5, Host: "a"}
	if c.State().Outdated(seat) {
		t.Error("a catalog that lags takes a seat for outdated")
	}
	for i, step := range []struct{ command, refusal string }{
		{deployApp, ""},
		{deployApp, "someone else changed app"},
		{`{"version":1,"register":{"mine":{"module":"bb"}}}`, ""},
		{`{"version":1,"confirm":{"app":"app","generation":5,"host":"a"}}`, ""},
		{`{"version":1,"move":{"app":"app","generation":5,"host":"b"}}`, ""},
		{`{"version":1,"confirm":{"app":"app","generation":5,"host":"a"}}`, "removed or moved"},
	} {
		if got := refusal(t, c, uint64(5+i), step.command); !strings.Contains(got, step.refusal) || (got == "") != (step.refusal == "") {
			t.Errorf("%s: refused with %q, want %q", step.command, got, step.refusal)
		}
	}
	snapshot, err := c.Snapshot()
	restored := New(spec.Complete)
	if err != nil || restored.Restore(snapshot) != nil {
		t.Fatalf("%s does not restore (%v)", snapshot, err)
	}
	state := restored.State()
	if app := state.Apps["app"]; !state.Outdated(seat) || len(state.Blobs()) != 2 || app.Sources[0].Label != "/in.csv" || app.Steps[1].Sink.Path != "/out" {
		t.Errorf("restored %s", snapshot)
	}
	if err := restored.Restore([]byte(`{"version":3}`)); err == nil || restored.State() != state {
		t.Errorf("a snapshot of another version gave %v", err)
	}
}

func TestWhatALaterReleaseWroteIsNotTakenForARefusal(t *testing.T) {
	for _, command := range []string{
		`{"version":3,"remove":"app"}`,
		`{"remove":"app"}`,
		`{"version":2,"rename":"app"}`,
		`{"version":2,"deploy":{"name":"app","quota":4}}`,
		`{"version":2,"deploy":{"name":"app","steps":[{"slots":4}]}}`,
		`{"version":2,"deploy":{"name":"app","sources":[{"options":{"pulsar":{}}}]}}`,
		`{"version":2,"deploy":{"name":"app","steps":[{"sink":{"options":{"kafka":{"later":1}}}}]}}`,
	} {
		if err := New(spec.Complete).Check([]byte(command)); !errors.Is(err, overlay.ErrVersion) {
			t.Errorf("%s: %v", command, err)
		}
	}
	for _, snapshot := range []string{`{"version":2,"later":{}}`, `{"version":2,"apps":{"a":{"sources":[{"options":{"pulsar":{}}}]}}}`} {
		if err := New(spec.Complete).Restore([]byte(snapshot)); !errors.Is(err, overlay.ErrVersion) {
			t.Errorf("%s: %v", snapshot, err)
		}
	}
}

func TestASnapshotOfVersion1IsRead(t *testing.T) {
	c := New(spec.Complete)
	err := c.Restore([]byte(`{"version":1,"index":9,"services":{"mine":{"module":"bb","stateful":true}},"apps":{"app":{"name":"app",
		"generation":5,"revision":7,"stored":true,"sources":[{"file":"/in.csv","pace":{"rate":5,"buffer":"2s"}}],"ingresses":["a"],
		"shed":{"latency":"200ms","weight":3,"min_share":0.5},
		"steps":[{"key":"sink /out on [a] as lines #0","parent":-1,"hosts":["a"],"sink":{"file":"/out"},"weight":3}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	state := c.State()
	app := state.Apps["app"]
	if sink := app.Steps[0]; state.Index != 9 || !state.Services["mine"].Newest().Stateful || app.Revision != 7 || !app.Stored ||
		app.Shed.Latency != 200*time.Millisecond || app.Shed.MinShare != 0.5 || app.Sources[0].Buffer != 2*time.Second ||
		sink.ID != "sink /out on [a] as lines #0" || sink.Worth != 3 || sink.Sink.Path != "/out" {
		t.Errorf("restored %+v", app)
	}
}

func TestAnApplicationKeepsItsFirstSecretUntilItIsRemoved(t *testing.T) {
	c := New(spec.Complete)
	deploy := func(revision int, secret string) string {
		return fmt.Sprintf(`{"version":2,"secret":%q,"deploy":{"name":"app","secret":"chosen","revision":%d,"ingresses":["a"]}}`, secret, revision)
	}
	for i, step := range []struct{ command, secret string }{
		{deployApp, ""},
		{`{"version":2,"secret":"one","confirm":{"app":"app","generation":1,"host":"a"}}`, "one"},
		{`{"version":2,"secret":"two","confirm":{"app":"app","generation":1,"host":"a"}}`, "one"},
		{deploy(1, "three"), "one"},
		{`{"version":2,"remove":"app"}`, ""},
		{deploy(0, "four"), "four"},
	} {
		refused := refusal(t, c, uint64(1+i), step.command)
		if app := c.State().Apps["app"]; refused != "" || app != nil && app.Secret != step.secret {
			t.Errorf("%s: refused with %q, leaving %+v", step.command, refused, app)
		}
	}
}

func TestHistoryIsBoundedAndOwnersAreCheckedAgain(t *testing.T) {
	c, index := New(spec.Complete), uint64(0)
	apply := func(command string) string {
		index++
		return refusal(t, c, index, `{"version":2,`+command+`}`)
	}
	apply(`"add_user":{"name":"mia","role":"deploy"}`)
	apply(`"add_user":{"name":"noah","role":"deploy"}`)
	for revision := uint64(0); index < 40; revision = index {
		apply(fmt.Sprintf(`"by":"mia","changes":["x"],"deploy":{"name":"app","owner":"mia","revision":%d,"ingresses":["a"],"steps":[{"module":"m%[1]d"}]}`, revision))
	}
	if kept := c.State().History("app"); len(kept) != maxRevisions || kept[maxRevisions-1].Number != 38 || len(c.State().Blobs()) != maxRevisions {
		t.Errorf("it keeps %+v", kept)
	}
	apply(`"remove_user":"mia"`)
	for command, want := range map[string]string{
		`"by":"noah","remove":"app"`:               "belongs to mia",
		`"by":"mia","remove":"app"`:                "was removed",
		`"remove":"app","generation":99`:           "",
		`"add_user":{"name":"Noah","role":"view"}`: "already a user noah",
	} {
		if got := apply(command); !strings.Contains(got, want) || c.State().Apps["app"] == nil {
			t.Errorf("%s: refused with %q, want %q", command, got, want)
		}
	}
}
