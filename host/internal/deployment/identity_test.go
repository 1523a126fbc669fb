package deployment_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/spec"
)

// revise compiles an application in which only the service "sum" is stateful.
func revise(t *testing.T, old *deployment.Deployment, body string) *deployment.Deployment {
	t.Helper()
	app, err := spec.Parse("/apps/app.yaml", []byte("source: {file: in.jsonl}\n"+body))
	if err != nil {
		t.Fatal(err)
	}
	d, err := spec.Compile(app, func(s spec.Stage) ([]deployment.Step, error) {
		return []deployment.Step{{Service: s.Service, Module: s.Service, Stateful: s.Service == "sum"}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if d.Inherit(old); old != nil {
		d.Revision = old.Revision
	}
	d.Revision++
	return d
}

// split takes branches as "filter>sink".
func split(branches ...string) string {
	text := "stages:\n- split:\n"
	for _, branch := range branches {
		filter, sink, _ := strings.Cut(branch, ">")
		text += "  - {stages: [{service: " + filter + "}, {service: sum}], sink: {file: " + sink + "}}\n"
	}
	return text
}

func TestStateStaysWithItsBranch(t *testing.T) {
	old := revise(t, nil, split("a>x", "b>y"))
	const first, second, fresh = 1, 4, -1
	for _, c := range []struct {
		branches []string
		from     []int
		discards bool
	}{
		{[]string{"b>y", "a>x"}, []int{second, first}, false},
		{[]string{"c>z", "a>x", "b>y"}, []int{fresh, first, second}, false},
		{[]string{"d>y", "c>x"}, []int{second, first}, false},
		{[]string{"b>x", "a>y"}, []int{second, first}, false},
		{[]string{"b>z", "a>w"}, []int{second, first}, false},
		{[]string{"b>y", "c>z"}, []int{second, fresh}, true},
	} {
		d := revise(t, old, split(c.branches...))
		for i, want := range c.from {
			got := fresh
			for step, was := range old.Steps {
				if was.ID == d.Steps[3*i+1].ID {
					got = step
				}
			}
			if got != want {
				t.Errorf("%v: branch %d continues step %d, want %d", c.branches, i, got, want)
			}
		}
		if lost := d.Discards(old); (lost != "") != c.discards {
			t.Errorf("%v discards %q", c.branches, lost)
		}
	}
}

func TestALoneStageKeepsItsStateWhateverChangesRoundIt(t *testing.T) {
	old := revise(t, nil, "stages: [{service: a}, {service: sum}]\nsink: {file: x}")
	d := revise(t, old, "stages: [{service: a, config: {n: 1}}, {service: sum}]\nsink: {file: y}")
	if d.Steps[1].ID != old.Steps[1].ID || d.Discards(old) != "" {
		t.Errorf("the keys went from %q to %q", old.IDs(), d.IDs())
	}
	if d.Steps[0].ID == old.Steps[0].ID {
		t.Error("a stage with another config took over the old one's counts")
	}
	if back := revise(t, d, "stages: [{service: sum}]\nsink: {file: x}"); back.Steps[1].ID != old.Steps[2].ID {
		t.Error("going back to a sink does not find its mark")
	}
}

func TestAFileKeepsOneEncoding(t *testing.T) {
	old := revise(t, nil, "sink: {file: x}")
	for options, discards := range map[string]bool{"format: jsonl": false, "append: true": false, "gzip: true": true, "format: csv": true} {
		if lost := revise(t, old, "sink: {file: x, "+options+"}").Discards(old); (lost != "") != discards {
			t.Errorf("%s discards %q", options, lost)
		}
	}
}
