package spec

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const everything = `
rate: 5000
source:
  - {file: readings/*.csv, missing: NA, pace: {trace: rates.csv, scale: 2, buffer: 250ms}}
  - {file: "-", format: lines, pace: 10, host: north}
  - kafka: {brokers: "127.0.0.1:1", topic: air, tls: true, sasl: plain, username: ada, password: {file: secret}}
  - jetstream: {url: "nats://127.0.0.1:1", stream: AIR, subject: air.>, token: {env: TOKEN}}
  - mqtt: {url: "mqtt://127.0.0.1:1", topic: [air/+/co, "dust/#"], tls: false}
  - http: 127.0.0.1:0
stages:
  - service: filter
    config: {where: CO > 1000, a: 1.50}
  - {module: ./mine.wasm, hosts: north, timeout: 2s, memory: 64MiB}
  - split:
      - sink: {file: all.csv}
      - weight: 3
        stages:
          - split:
              - sink: {http: "https://127.0.0.1:1/hook/a1b2", host: south}
              - sink: {file: "-"}
              - sink: {file: "-"}
shed: {latency: 200ms}
rejected: bad.jsonl
`

func TestParseFillsDefaultsAndResolvesPaths(t *testing.T) {
	dir := t.TempDir()
	app, err := Parse(filepath.Join(dir, "city air (2).yaml"), []byte(everything))
	if err != nil {
		t.Fatal(err)
	}
	split := app.Stages[2].Split
	for _, c := range []struct{ got, want any }{
		{app.Name, "city-air-2"},
		{app.Shards, 1},
		{*app.Shed, Shed{Latency: 200 * 1e6, Weight: 1, MinShare: 0.01}},
		{app.Rejected, filepath.Join(dir, "bad.jsonl")},
		{app.Sources[0].File, filepath.Join(dir, "readings", "*.csv")},
		{app.Sources[0].Pace.Trace, filepath.Join(dir, "rates.csv")},
		{app.Sources[0].Host.First(), "north"},
		{app.Sources[1].String(), "stdin, paced at 10 a second"},
		{app.Sources[2].Kafka.Password.File, filepath.Join(dir, "secret")},
		{app.Sources[2].Kafka.TLS.On(), true},
		{app.Sources[4].MQTT.TLS.On(), false},
		{string(app.Stages[0].Config), `{"where":"CO > 1000","a":1.50}`},
		{app.Stages[1].Module, filepath.Join(dir, "mine.wasm")},
		{app.Stages[1].Line, 13},
		{time.Duration(app.Stages[1].Timeout), 2 * time.Second},
		{split[0].Weight, 1.0},
		{split[0].Sink.File, filepath.Join(dir, "all.csv")},
		{split[1].Stages[0].Split[0].Sink.String(), "webhook https://127.0.0.1:1"},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}

	var stored strings.Builder
	encoder := json.NewEncoder(&stored)
	encoder.SetEscapeHTML(false)
	var back App
	if err := encoder.Encode(app); err != nil || json.Unmarshal([]byte(stored.String()), &back) != nil || !reflect.DeepEqual(&back, app) {
		t.Errorf("changed on the way through %s: %v", &stored, err)
	}
}

func TestEveryPathMayStartAtHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	app, err := Parse("app.yaml", []byte(`
source: {file: ~/0, pace: {trace: ~/1}}
stages: [{module: ~/2}]
sink: {http: {url: "https://127.0.0.1:1", token: {file: ~/3}, tls: {ca: ~/4}}}
rejected: ~/5`))
	if err != nil {
		t.Fatal(err)
	}
	source, hook := app.Sources[0], app.Sink.HTTP
	for i, got := range []string{source.File, source.Pace.Trace, app.Stages[0].Module, hook.Token.File, hook.TLS.CA, app.Rejected} {
		if want := filepath.Join(home, fmt.Sprint(i)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDefaultNames(t *testing.T) {
	for file, want := range map[string]string{
		"a/b.v2.yaml": "b.v2", "München.yml": "München", "-": "app", ".yaml": "app", "nul.yaml": "app",
		strings.Repeat("é", 99) + ".yaml": strings.Repeat("é", 31),
	} {
		if got := defaultName(file); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}

func TestFaultsNameLineAndCause(t *testing.T) {
	const (
		in, out = "source: {file: in.csv}\n", "sink: {file: out.jsonl}\n"
		kafka   = "source: {kafka: {brokers: 'b:1', topic: t, group: g}}\n"
		hook    = "sink: {http: 'http://127.0.0.1:1'}\n"
	)
	source := func(text string) string { return out + "source: {" + text + "}" }
	sink := func(text string) string { return in + "sink: {" + text + "}" }
	stage := func(text string) string { return in + out + "stages:\n- {" + text + "}" }
	for _, c := range [][2]string{
		{out, `:1: the file needs "source"`},
		{in, ":1: the application needs a sink"},
		{out + "source: []", ":2: an application has from 1 to"},
		{in + out + "stage: []", `:3: unknown key "stage"; did you mean "stages"?`},
		{in + out + "file: x", `:3: unknown key "file"`},
		{in + out + "name: ../up", ":3: name \"../up\" must start"},
		{in + out + "name: ''", ":3: name"},
		{in + out + "rate: -1", ":3: rate must not be negative"},
		{in + out + "shed: {weight: 2}", `:3: shed needs "latency"`},
		{in + out + "shed: {latency: 0s}", ":3: latency must be above 0"},
		{in + out + "shed: {latency: 1s, min_share: 2}", ":3: min_share"},
		{in + out + "rejected: out.jsonl", ":3: "},
		{stage("config: {}"), ":4: a stage needs exactly one of"},
		{stage("service: a, module: b"), ":4: a stage needs exactly one of"},
		{stage("service: ./a.wasm"), "write module"},
		{stage("service: a, memory: 64"), ":4: memory must be from 64KiB"},
		{stage("service: a, hosts: []"), "hosts is empty"},
		{stage("service: a, hosts: [h, h]"), "listed twice"},
		{stage("split: []"), "at least one branch"},
		{stage("split: [{weight: 1}]"), ":4: a branch needs a sink"},
		{stage("split: [{sink: {file: a}}]"), ":2: a split takes the place of the sink"},
		{in + "stages:\n- split: [{sink: {file: a}}]\n- service: b", ":4: no stage may follow a split"},
		{in + "stages:\n- split:\n  - sink: {file: a}\n  - weight: 2\n    sink: {file: ./b/../a}", ":6: "},
		{in + out + "stages:\n" + strings.Repeat("- service: a\n", 300), ":260: an application has at most 256 stages"},
		{sink("file: results/"), ":2: results/ is a folder"},
		{sink("file: in.csv"), "both written and read"},
		{"source: {file: '*.csv'}\nsink: {file: out.csv}", "both written and read"},
		{"source: {file: 'g/**/*.csv'}\nsink: {file: g/a/b/out.csv}", "both written and read"},
		{out + "source:\n- {file: a, host: x}\n- {file: b, host: y}", ":4: the sources of an application share one host"},
		{out + "source:\n- {file: '-'}\n- {file: '-'}", ":4: stdin is listed twice"},
		{in + hook + "shards: 2", ":3: shards needs exactly one source"},
		{kafka + out + "shards: 2", ":2: shards cannot share"},
		{kafka + hook + "shards: 0", ":3: shards must be from 1"},
		{source("pace: 5"), ":2: a source needs exactly one of"},
		{source("file: a, http: '127.0.0.1:1'"), ":2: a source needs exactly one of"},
		{source("http: '127.0.0.1:1', follow: true"), "only to files"},
		{source("http: ':8080'"), "add token"},
		{source("http: {listen: '127.0.0.1:1', tls: true}"), "needs cert and key"},
		{source("kafka: {topic: t}"), `kafka needs "brokers"`},
		{source("kafka: {brokers: b, topic: t}"), "HOST:PORT"},
		{source("kafka: {brokers: 'b:1', topic: t}, format: csv"), "one record"},
		{source("kafka: {brokers: 'b:1', topic: t, username: u}"), "go together"},
		{source("jetstream: {stream: s}"), `jetstream needs "url"`},
		{source("jetstream: {url: 'nats://n', stream: a.b}"), "without spaces, dots"},
		{source("mqtt: {url: 'tcp://m', topic: t}"), "mqtt:// or mqtts://"},
		{source("mqtt: {url: 'mqtt://m', topic: 'a/#/b'}"), "is not a topic"},
		{sink("mqtt: {url: 'mqtt://m', topic: a/+}"), "without wildcards"},
		{sink("http: 'http://127.0.0.1:1', gzip: true"), "only to files"},
		{sink("http: {url: 'http://127.0.0.1:1', tls: true}"), "https://"},
	} {
		if _, err := Parse("app.yaml", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestAWrittenPasswordIsRefusedAndNotRepeated(t *testing.T) {
	for _, text := range []string{
		"kafka: {brokers: 'ada:hunter2@b:1', topic: t}",
		"kafka: {brokers: 'b:1', topic: t, sasl: plain, username: ada, password: hunter2}",
		"jetstream: {url: 'nats://hunter2@n', subject: s}",
		"jetstream: {url: 'ada:hunter2@n:4222', subject: s}",
		"mqtt: {url: 'mqtt://ada:hunter2/%@m', topic: t}",
		"mqtt: {url: 'mqtt://m', topic: t, username: ada, password: {env: hunter2!}}",
		"http: 'https://ada:hunter2@h/'",
		"http: 'https://h/?api_key=hunter2'",
		"http: {url: 'https://h/', headers: {Authorization: Bearer hunter2}}",
	} {
		_, err := Parse("app.yaml", fmt.Appendf(nil, "source: {file: a}\nsink: {%s}", text))
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "env") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestASinkMayNotReachItsSourceThroughALink(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(filepath.Join(dir, "in"), filepath.Join(dir, "out")); err != nil {
		t.Skip(err)
	}
	if _, err := Parse(filepath.Join(dir, "app.yaml"), []byte("source: {file: in}\nsink: {file: out}")); err == nil {
		t.Error("the input would be overwritten")
	}
}

func TestEveryKeyIsDescribedInTheSchemaAndTheDocs(t *testing.T) {
	var schema struct {
		Defs map[string]struct {
			Properties map[string]struct{ Description string }
		} `json:"$defs"`
	}
	if err := json.Unmarshal(Schema(), &schema); err != nil || len(schema.Defs["spec.Stage"].Properties) == 0 {
		t.Fatalf("%v in %s", err, Schema())
	}
	pages, _ := filepath.Glob("../../../../docs/*.md")
	var docs []byte
	for _, page := range pages {
		text, _ := os.ReadFile(page)
		docs = append(docs, text...)
	}
	for name, def := range schema.Defs {
		for key, property := range def.Properties {
			if property.Description == "" {
				t.Errorf("%s: %s has no doc tag", name, key)
			}
			if !strings.Contains(string(docs), "`"+key+"`") {
				t.Errorf("%s: %s is not in docs/", name, key)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Fuzz(func(t *testing.T, text string) {
		app, err := Parse("app.yaml", []byte(text))
		if err != nil {
			return
		}
		stored, err := json.Marshal(app)
		if err != nil || json.Unmarshal(stored, new(App)) != nil {
			t.Errorf("accepted, but cannot be stored: %s, %v", stored, err)
		}
	})
}
