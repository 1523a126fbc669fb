package host_test

import (
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/status"
)

func TestAChangeKeepsStateAndLosesNothing(t *testing.T) {
	s, before := remoteStream(t)
	if outcome := s.deploy("h3", s.yaml("h1")); outcome != host.Unchanged {
		t.Errorf("deploying the same again: %s", outcome)
	}
	s.feed()
	s.stages = []stage{spin(10), filterAbove(-1), s.stages[1]}
	if outcome := s.deploy("h2", s.yaml("h1")); outcome != host.Changed {
		t.Errorf("deploying a change: %s", outcome)
	}
	if app := s.finish(); app.Revision <= before.Revision || app.Stages[1].In == 0 || app.Ingress[0] != "h1" {
		t.Errorf("the change did not take effect in place: %+v", app)
	}
}

func TestAChangeFallsBetweenTwoRecords(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 2, nil), "h1", scale(1), spin(1000))
	s.warmUp()
	s.stages[0] = scale(1000)
	s.deploy("h1", s.yaml("h1"))
	s.feed()
	s.catchUp()
	got, old := s.read("out.jsonl"), lines(s.all[:s.fed])
	cut := 0
	for line := range strings.Lines(old) {
		if !strings.HasPrefix(got, line) {
			break
		}
		got, cut = got[len(line):], cut+1
	}
	if cut < 2*portion || cut == s.fed {
		t.Errorf("the change came after record %d of %d", cut, s.fed)
	}
	wantSame(t, "the output after the change", got, lines(applyAll(s.all[cut:s.fed], s.stages...)))
}

func TestAChangeThatDiscardsStateMustBeAllowed(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", stage{Service: "top", Config: []byte(`{"k":2,"by":"t"}`)})
	s.feed()
	s.catchUp()
	s.stages = []stage{top(2)}
	for _, text := range []string{s.yaml("h1"), strings.Replace(s.yaml("h1"), "in.jsonl", "other.jsonl", 1)} {
		if _, err := s.tryDeploy("h1", text, host.DeployOptions{}); err == nil || !strings.Contains(err.Error(), "--discard-state") {
			t.Errorf("deploying %s gave %v", text, err)
		}
	}
	_, err := s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{DiscardState: true})
	s.must(err)
	s.feed()
	s.catchUp()
	s.must(s.via("h1").Remove(t.Context(), "app", false))
	wantSame(t, "the output", s.read("out.jsonl"), lines(top(2).apply(s.all[portion:s.fed])))
	s.awaitReport("h1", "the application and its folder gone", func(r status.Report) bool {
		folders, _ := os.ReadDir(s.path("h1/flows"))
		return len(r.Apps)+len(folders) == 0
	})
}

func TestARegisteredModuleOutlivesItsHost(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4, func(config *host.Config) {
		if config.Name != "h4" {
			config.Services = []string{"filter"}
		}
	})
	c.awaitThreeVoters()
	c.append("echo.wasm", string(wasmtest.Operator{}.Bytes()))
	_, err := c.via("h2").Register(t.Context(), "echo", c.path("echo.wasm"))
	c.must(err)
	c.crash("h2")
	c.append("in.txt", "a\nb\n")
	c.deploy("h3", "{name: app, source: {file: in.txt}, stages: [{service: echo}], sink: {file: out.txt}}")
	if app := c.awaitEnd("h3", "app"); c.read("out.txt") != "a\nb\n" || app.Stages[0].Hosts["h4"] != 2 {
		t.Errorf("want both records through h4, the only host that offers echo: %+v", app)
	}
}

func TestDeploymentsThatCannotRunAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(config *host.Config) { config.Services = []string{"filter", "junk"} })
	c.append("in.jsonl", "{}\n")
	c.append("out.jsonl", "precious\n")
	c.append("junk.wasm", "junk")
	for text, want := range map[string]string{
		"source: {file: in.jsonl}\nstages:\n- service: filtre":                                   `app.yaml:3: there is no service "filtre"; did you mean "filter"?`,
		"source: {file: in.jsonl}\nstages:\n- {service: filter, config: {where: 'v >'}}":         "app.yaml:3: filter: ",
		"source: {file: in.jsonl}\nstages:\n- module: junk.wasm":                                 "app.yaml:3: junk: ",
		"source: {file: in.jsonl}\nstages:\n- {service: spin, config: {rounds: 1}}":              "no host offers spin",
		"source: {file: in.jsonl}\nstages:\n- {service: spin, config: {rounds: 1}, hosts: [h2]}": `there is no host "h2"`,
		"source: {file: in.jsonl, host: nowhere}":                                                `there is no host "nowhere"`,
		"source: {file: missing.jsonl}":                                                          "missing.jsonl",
	} {
		if _, err := c.tryDeploy("h1", text+"\nsink: {file: out.jsonl}", host.DeployOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
	if report, _ := c.via("h1").Status(t.Context()); len(report.Apps) > 0 || c.read("out.jsonl") != "precious\n" {
		t.Errorf("a refused deployment left %+v, and the output %q", report.Apps, c.read("out.jsonl"))
	}
}
