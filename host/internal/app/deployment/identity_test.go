package deployment_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
)

// compile compiles an application in which only the service "sum" is stateful.
func compile(t *testing.T, text string) *deployment.Deployment {
	t.Helper()
	app, err := spec.Parse("/apps/app.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	d, err := spec.Compile(app, func(s spec.Stage) ([]deployment.Step, error) {
		return []deployment.Step{{Service: s.Service, Module: s.Service, Stateful: s.Service == "sum"}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func revise(t *testing.T, old *deployment.Deployment, body string) *deployment.Deployment {
	t.Helper()
	d := compile(t, "source: {file: in.jsonl}\n"+body)
	d.Inherit(old)
	if old != nil {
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

func TestASinkKeepsTheIDThatAnEarlierReleaseGaveIt(t *testing.T) {
	const released = "sink /apps/x on [a] as lines #0"
	old := revise(t, nil, "sink: {file: x, host: a}")
	old.Steps[0].ID = released
	moved := revise(t, old, "sink: {file: x, host: b}")
	back := revise(t, revise(t, moved, "sink: {file: y}"), "sink: {file: x}")
	if moved.Steps[0].ID != released || moved.Discards(old) != "" || back.Steps[0].ID != released {
		t.Errorf("on another host it is %q, and after a change that was undone %q", moved.Steps[0].ID, back.Steps[0].ID)
	}
}

func TestSinksWithOneLabelAreToldApart(t *testing.T) {
	hooks := func(first, second string) string {
		return "stages: [{split: [{sink: {http: {url: 'https://h/" + first + "'}}}, {sink: {http: {url: 'https://h/" + second + "'}}}]}]"
	}
	old := revise(t, nil, hooks("hush", "b"))
	d := revise(t, old, hooks("b", "hush"))
	if d.Steps[0].ID != old.Steps[1].ID || d.Steps[1].ID != old.Steps[0].ID || strings.Contains(d.Steps[1].ID, "hush") {
		t.Errorf("the IDs went from %q to %q", old.IDs(), d.IDs())
	}
}

func TestOnlyWhatAPositionMeansMakesAnotherSource(t *testing.T) {
	for _, c := range []struct {
		was, now string
		same     bool
	}{
		{"file: a", "file: a, pace: 5", true},
		{"file: a, pace: 5", "file: a, pace: {rate: 9, buffer: 1s}", true},
		{"file: a", "file: b", false},
		{"file: a", "file: a, delimiter: ';'", false},
		{"file: '-'", "file: '-', pace: 5", false},
		{"http: {listen: '127.0.0.1:1'}", "http: {listen: '127.0.0.1:2', spool: 1GiB, token: {env: T}}", true},
		{"kafka: {brokers: ['a:1', 'b:1'], topic: t, group: g}", "kafka: {brokers: ['b:1', 'a:1'], topic: t, group: g, tls: true}", true},
		{"kafka: {brokers: 'a:1', topic: t, group: g}", "kafka: {brokers: 'a:1', topic: u, group: g}", false},
		{"kafka: {brokers: 'a:1', topic: t, group: g}", "kafka: {brokers: 'a:1', topic: t, group: h}", false},
		{"jetstream: {url: 'nats://a', stream: s, consumer: c}", "jetstream: {url: 'nats://a', stream: s, consumer: c, ack_wait: 9m}", true},
		{"jetstream: {url: 'nats://a', stream: s, consumer: c}", "jetstream: {url: 'nats://a', stream: s, consumer: c, subject: x}", false},
	} {
		was, now := compile(t, "{source: {"+c.was+"}, sink: {file: x}}"), compile(t, "{source: {"+c.now+"}, sink: {file: x}}")
		if now.SameSources(was) != c.same || now.Equal(was) {
			t.Errorf("from %s to %s: the same sources %t, equal %t", c.was, c.now, now.SameSources(was), now.Equal(was))
		}
	}
}

func TestOnlyBuiltinsThatHoldStateKeepTheirModules(t *testing.T) {
	release := func(module string) *deployment.Deployment {
		return &deployment.Deployment{Steps: []deployment.Step{
			{Parent: -1, Builtin: true, Offered: "filter", Service: "filter", Module: module},
			{Parent: 0, Builtin: true, Offered: "aggregate", Service: "aggregate.partial", Module: module},
			{Parent: 1, Builtin: true, Offered: "aggregate", Service: "aggregate.merge", Module: module, Stateful: true},
		}}
	}
	old, d := release("old"), release("new")
	old.Inherit(nil)
	old.Revision = 7
	d.KeepBuiltins(old)
	d.Inherit(old)
	if d.Steps[0].Module != "new" || d.Steps[1].Module != "old" || d.Steps[2].Module != "old" || !slices.Equal(d.IDs(), old.IDs()) {
		t.Errorf("the steps are %+v", d.Steps)
	}
}
