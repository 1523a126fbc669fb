package spec

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector/allow"
)

var someHash = strings.Repeat("ab", 32)

// compiled takes every service that is no built-in for registered, with one module.
func compiled(t *testing.T, text string) *deployment.Deployment {
	t.Helper()
	app, err := Parse("/lab/job.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	d, err := Compile(app, func(stage Stage) (steps []deployment.Step, _ error) {
		files := deployment.Files{}
		for name := range stage.Files {
			files[name] = []string{someHash, someHash}
		}
		names, isBuiltin := builtin.Stages(stage.Service)
		for _, name := range names {
			steps = append(steps, deployment.Step{Service: name, Offered: stage.Service, Module: someHash, Builtin: true, Files: files})
		}
		if !isBuiltin {
			steps = append(steps, deployment.Step{Service: "mine", Offered: "mine", Module: someHash, Files: files})
		}
		return steps, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func decompiled(t *testing.T, d *deployment.Deployment) *App {
	t.Helper()
	app, err := Decompile(d, func(deployment.Step) int { return 0 })
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func TestADecompiledApplicationCompilesToTheSame(t *testing.T) {
	var all string
	for _, text := range []string{
		`{source: {file: a}, stages: [{service: mine, key: [a, b], time: t, time_layout: "%Y", time_zone: UTC, ttl: 1h}], sink: {file: b}}`,
		`{source: {file: "-"}, sink: {file: "-"}}`,
		`{source: {file: "in/*.csv", follow: true, delimiter: "\t", host: a}, rate: 5, rejected: bad.jsonl, sink: {file: o.csv, columns: [a, "1", "no"], append: true}}`,
		`{source: [{name: a, file: a.csv}, {file: b.csv, pace: {steps: [{rate: 1, for: 1s}, {rate: 2}]}}], order: ts, sink: {folder: out, by: day, roll: {size: 1MB}}}`,
		`{source: {file: a.csv, repeat: forever, header: 0}, shed: {latency: 1s, weight: 3, min_share: 0, protect: a > 1, by: b}, sink: {file: "-"}}`,
		`{shards: 2, source: {kafka: {brokers: "k:9092", topic: t, tls: true, sasl: plain, username: u, password: {env: P}}}, sink: {http: {url: "https://h/x", token: {file: t}}}}`,
		`{source: {kafka: {brokers: "localhost:1", topic: t, sasl: plain, username: u, password: {env: P}}}, sink: {http: {secret_url: {env: U}}}}`,
		`{source: {mqtt: {url: "mqtt://m", topic: "a/#"}, format: bytes}, sink: {http: {url: "http://h/"}}}`,
		`{source: {http: {listen: "127.0.0.1:80"}}, sink: {jetstream: {url: "nats://n", subject: s}}}`,
		`{source: {file: a}, stages: [{service: aggregate, config: {by: a}}, {service: aggregate, config: {by: a}}, {service: top}, {service: top}], sink: {file: b}}`,
		`{source: {file: a}, stages: [{module: mine.wasm, files: {m: m.bin}, args: ["", "-x", "1e999"], per: batch, output: bytes, hosts: [a, b], timeout: 90s, memory: 1GB}], sink: {file: b}}`,
		`{source: {file: a}, stages: [{service: mine, config: {z: 1.10, a: "08123", "<<": [1e999, "1e999", null, "null", " x", "a\nb\n", "é\u00a0: <&>", 12345678901234567890123], e: {}}}], sink: {file: b}}`,
		`{source: {file: a}, stages: [{split: [{weight: 2, sink: {file: b}}]}]}`,
		`{source: {file: a}, shed: {latency: 1s, weight: 0.1}, stages: [{service: spin}, {split: [{weight: 0, sink: {file: b}},
			{weight: 3, stages: [{service: filter}, {split: [{weight: 7, sink: {file: c}}, {stages: [{split: [{sink: {file: d}}, {sink: {file: e}}]}]}]}]}]}]}`,
	} {
		d := compiled(t, text)
		file, err := decompiled(t, d).YAML()
		if err != nil || !compiled(t, string(file)).Equal(d) || Recheck(allow.FS{}, d) != nil {
			t.Errorf("%s became (%v, %v)\n%s", text, err, Recheck(allow.FS{}, d), file)
		}
		all += text
	}
	// Connectors' options are stored whole. Each of these keys has to be put back.
	for _, options := range []reflect.Type{reflect.TypeFor[App](), reflect.TypeFor[Stage](), reflect.TypeFor[Branch](), reflect.TypeFor[Shed]()} {
		for field := range options.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Tag.Get("doc") != "" && !strings.Contains(all, key+": ") {
				t.Errorf("no case has the key %s", key)
			}
		}
	}
}

func TestRecheckRefusesWhatNoFileCouldSay(t *testing.T) {
	for want, spoil := range map[string]func(*deployment.Deployment){
		"must start with": func(d *deployment.Deployment) { d.Name = "../x" },
		`name "" must`:    func(d *deployment.Deployment) { d.Name = "" },
		`"\x00" must`:     func(d *deployment.Deployment) { d.Name = unnamed },
		"out of place":    func(d *deployment.Deployment) { d.Steps[0].Parent = 1 },
		"no steps":        func(d *deployment.Deployment) { d.Steps = nil },
		"memory must be":  func(d *deployment.Deployment) { d.Steps[0].Memory = 1 << 40 },
		"exactly one of":  func(d *deployment.Deployment) { d.Sources[0].Options = []byte(`{}`) },
	} {
		d := compiled(t, `{source: {file: a}, stages: [{service: spin}], sink: {file: b}}`)
		spoil(d)
		if err := Recheck(allow.FS{}, d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChangesNameEachDifference(t *testing.T) {
	const filter, spin = `{service: filter, config: {where: a > 1}}`, `{service: spin}`
	app := func(rest string, stages ...string) *App {
		return decompiled(t, compiled(t, `{source: {file: a}, stages: [`+strings.Join(stages, ", ")+`], `+rest+`}`))
	}
	old := app(`sink: {file: b}`, filter, spin)
	for _, c := range []struct {
		app  *App
		want []string
	}{
		{app(`sink: {file: b}`, filter, spin), nil},
		{app(`sink: {file: b}`, spin, filter), []string{"rearranges its sources, stages or branches"}},
		{app(`sink: {file: b}`, `{service: top}`, filter), []string{"removes stage spin", "adds stage top"}},
		{app(`rate: 5, sink: {file: c}`, strings.Replace(filter, "1", "2", 1), spin),
			[]string{"rate: (none) -> 5", `stage filter: config.where: "a > 1" -> "a > 2"`, `sink /lab/b: file: "/lab/b" -> "/lab/c"`}},
	} {
		if got := c.app.Changes(old); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
