package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

func TestTheAnomalyExampleRaisesBothAlarms(t *testing.T) {
	t.Parallel()
	const want = `{"sensor":"cellar","time":"2025-03-05T10:14:00Z","count":10,"alarm":"silence"}
{"sensor":"boiler","time":"2025-03-05T10:15:00Z","count":16,"alarm":"anomaly","value":`
	example := filepath.Join(weirtest.Root(t), "examples/anomaly")
	run := weirtest.Run(t, t.TempDir(), "run", filepath.Join(example, "app.yaml"))
	if !strings.HasPrefix(run.Stdout, want) || strings.Count(run.Stdout, "\n") != 2 || run.Status != 0 {
		t.Fatalf("%+v", run)
	}
	if tried := weirtest.Run(t, example, "test", "app.yaml", "--batch", "7", "--reload"); tried.Stdout != run.Stdout {
		t.Errorf("with its state reloaded: %+v", tried)
	}
	// By the clock only the cellar is silent for five ticks, and all three sensors in a wait, unless they are forgotten first.
	for flags, alarms := range map[string]int{"--tick 1m --wait 5m": 4, "--tick 1m --wait 5m --ttl 4m": 0} {
		args := []string{"test", "./score", "--input", "readings.csv", "--key", "sensor", "--config", `{"threshold": 4, "silence": "5m"}`}
		if tried := weirtest.Run(t, example, append(args, strings.Fields(flags)...)...); strings.Count(tried.Stdout, "silence") != alarms || tried.Status != 0 {
			t.Errorf("%s: %d alarms, want %d\n%s", flags, strings.Count(tried.Stdout, "silence"), alarms, tried.Stderr)
		}
	}
}

// sensors feeds the example on a cluster.
type sensors struct {
	*weirtest.Cluster
	t    *testing.T
	sent int
}

type scored struct {
	Sensor, Alarm string
	Count         int
	Peak          float64
}

func (s *sensors) deploy(stage string, flags ...string) weirtest.Result {
	app := "name: anomaly\nsource: {file: in.jsonl, follow: true}\nstages: [{" + stage + "}]\nsink: {file: out.jsonl}\n"
	weirtest.Check(s.t, os.WriteFile(filepath.Join(s.Dir, "app.yaml"), []byte(app), 0o600))
	return s.Try("h2", append([]string{"deploy", "app.yaml"}, flags...)...)
}

func (s *sensors) mustDeploy(stage string, flags ...string) {
	s.t.Helper()
	if result := s.deploy(stage, flags...); result.Status != 0 {
		s.t.Fatalf("%s: %s", stage, result.Stderr)
	}
}

// send adds a reading of each of 50 sensors for each value.
func (s *sensors) send(values ...float64) {
	var text strings.Builder
	for _, value := range values {
		for i := range 50 {
			fmt.Fprintf(&text, `{"sensor":"s-%d","value":%v}`+"\n", i, value)
		}
		s.sent++
	}
	s.Append("in.jsonl", text.String())
}

func (s *sensors) await(lines int) (all []scored) {
	s.t.Helper()
	weirtest.Eventually(s.t, fmt.Sprint(lines, " lines"), func() bool { return strings.Count(s.Read("out.jsonl"), "\n") >= lines })
	for line := range strings.Lines(s.Read("out.jsonl")) {
		var row scored
		weirtest.Check(s.t, json.Unmarshal([]byte(line), &row))
		all = append(all, row)
	}
	return all
}

// buildVersions writes the example's module, one that keeps a field more, and one that has renamed a field.
func buildVersions(t *testing.T, dir string) {
	example := filepath.Join(weirtest.Root(t), "examples/anomaly/score")
	source := strings.NewReplacer(
		"type sensor struct {", "type sensor struct {\nPeak float64",
		"state.learn(value)", "state.learn(value)\nstate.Peak = max(state.Peak, value)",
		`"score":%.1f}`+"`", `"score":%.1f,"peak":%v}`+"`", "value, score))", "value, score, state.Peak))",
	).Replace(weirtest.Contents(filepath.Join(example, "main.go")))
	weirtest.Check(t, os.Mkdir(filepath.Join(dir, "next"), 0o700))
	weirtest.Check(t, os.WriteFile(filepath.Join(dir, "next/main.go"), []byte(source), 0o600))
	if built := weirtest.Run(t, dir, "build", "next", "-o", "next.wasm"); built.Status != 0 {
		t.Fatal(built.Stderr)
	}
	renamed := bytes.ReplaceAll([]byte(weirtest.Contents(filepath.Join(dir, "next.wasm"))), []byte(`json:"count"`), []byte(`json:"tally"`))
	weirtest.Check(t, os.WriteFile(filepath.Join(dir, "renamed.wasm"), renamed, 0o600))
}

func TestKeyedStateOutlivesNewCode(t *testing.T) {
	t.Parallel()
	s := &sensors{Cluster: weirtest.NewCluster(t, 2), t: t}
	buildVersions(t, s.Dir)
	const lax, strict = ", config: {threshold: 50, silence: 1h}", ", config: {threshold: 3, silence: 1h}"
	s.send(9, 11, 9, 11, 9, 11, 9, 11, 9, 11, 20)
	s.mustDeploy(fmt.Sprintf("module: %q, key: sensor", filepath.Join(weirtest.Root(t), "examples/anomaly/score")) + lax)
	s.await(50 * s.sent)

	for stage, want := range map[string]string{
		"module: renamed.wasm, key: sensor" + lax:       `cannot read the state of key "s-`,
		"module: next.wasm, key: [sensor, value]" + lax: "its key changed from [sensor] to [sensor, value]",
	} {
		if refused := s.deploy(stage); refused.Status != 1 || !strings.Contains(refused.Stderr, want) {
			t.Errorf("%s: %+v", stage, refused)
		}
	}
	s.send(10, 10)
	s.mustDeploy("module: next.wasm, key: sensor" + lax)
	s.send(30, 10)
	s.await(50 * s.sent)
	s.mustDeploy("module: next.wasm, key: sensor, config: {threshold: 3, silence: 2s}")
	s.send(60)
	rows := s.await(50 * (s.sent + 1))
	for i, row := range rows {
		want := scored{Sensor: fmt.Sprint("s-", i%50), Count: i/50 + 1, Peak: row.Peak}
		if want.Count == s.sent {
			want = scored{want.Sensor, "anomaly", s.sent, 60}
		} else if want.Count > s.sent {
			want = scored{row.Sensor, "silence", s.sent, 0}
		}
		if row != want {
			t.Fatalf("line %d is %+v, want %+v", i+1, row, want)
		}
	}

	if all := s.Run("h1", "state", "anomaly"); strings.Count(all, fmt.Sprintf(`"count":%d,`, s.sent)) != 50 {
		t.Errorf("the state is\n%s", all)
	}
	if one := s.Run("h1", "state", "anomaly", "--key", `"s\u002d7"`); !strings.HasPrefix(one, `{"stage":"next","key":"s-7","state":{"Peak":60,`) || strings.Count(one, "\n") != 1 {
		t.Errorf("the state of one key is\n%s", one)
	}
	s.mustDeploy("module: renamed.wasm, key: sensor"+strict, "--discard-state")
	s.send(1)
	if last := s.await(len(rows) + 50)[len(rows)]; last.Count != 1 {
		t.Errorf("after its state was discarded it gave %+v", last)
	}

	s.Append("once.yaml", "source: {file: in.jsonl}\nstages: [{module: next.wasm, key: sensor"+lax+"}]\nsink: {file: once.jsonl}\n")
	s.Run("h1", "deploy", "once.yaml")
	s.Await("h1", "once", "the end", func(app status.App) bool { return app.State == status.Done })
	if all := s.Run("h1", "state", "once"); strings.Count(all, fmt.Sprintf(`"count":%d,`, s.sent)) != 50 {
		t.Errorf("after the end the state is\n%s", all)
	}
}
