package cli

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const byHandScenario = "../../../examples/scenarios/burst-by-hand.json"

func planCall(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	status = Run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestPlanAnswersInJSON(t *testing.T) {
	for flags, want := range map[string]float64{
		"":                              1,
		"--headroom absolute":           50,
		"--rates one=400":               -0.5,
		"--rates one=0,two=0":           1e30,
		"--method index --rates two=75": 0.2,
	} {
		status, out, errs := planCall(t, "", append([]string{"plan", byHandScenario, "--json"}, strings.Fields(flags)...)...)
		var answer planAnswer
		if err := json.Unmarshal([]byte(out), &answer); status != 0 || err != nil {
			t.Fatalf("%s: status %d, %v, %s", flags, status, err, errs)
		}
		if math.Abs(answer.Headroom-want) > 1e-6 || math.Abs(answer.Apps[0].MaxRate-200) > 1e-6 || len(answer.Apps[1].Routes) == 0 {
			t.Errorf("%s: got %+v, want headroom %v", flags, answer, want)
		}
	}
}

func TestPlanPrintsATable(t *testing.T) {
	const text = `{hosts: [{name: h, cpu: 1}], services: [{name: s, cpu: 0.01}],
apps: [{name: big, rate: 200, stages: [{split: [{stages: []}, {stages: [s]}]}]}]}`
	_, out, errs := planCall(t, text, "plan", "-")
	for _, want := range []string{"only 50% of every rate fits", "big 200 100 100", "h cpu 100.0% +50%", "big 100% s@h"} {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("%q is missing from\n%s%s", want, out, errs)
		}
	}
}

func TestPlanAndBurstRefuseWrongCalls(t *testing.T) {
	for args, want := range map[string]string{
		"plan":                                    "expected one scenario",
		"plan FILE --method guess":                "exact or index",
		"plan FILE --headroom some":               "relative or absolute",
		"plan FILE --rates onne=1":                `did you mean "one"?`,
		"plan FILE --rates one=NaN":               `the rate of "one"`,
		"plan FILE --rates one":                   "NAME=RATE",
		"plan FILE --shed fit --method index":     "cannot be combined",
		"experiment burst --policies barre,magic": `unknown policy "magic"`,
		"experiment burst --hosts 100000":         "1 to 200 hosts",
		"experiment burst --parts trace":          "needs traces",
	} {
		status, out, errs := planCall(t, "", strings.Fields(strings.Replace(args, "FILE", byHandScenario, 1))...)
		if status != exitUsage || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%s: status %d, %q", args, status, errs)
		}
	}
}

func TestBurstExperimentWritesTablesAndPlots(t *testing.T) {
	dir := t.TempDir()
	args := strings.Fields("experiment burst --apps 3 --hosts 4 --seeds 2 --levels 50 --warmup 0s --length 500ms --parts few,index --out")
	status, out, errs := planCall(t, "", append(args, dir)...)
	if status != 0 || !strings.Contains(out, "dynamic+reserve") {
		t.Fatalf("status %d\n%s%s", status, out, errs)
	}
	for _, name := range []string{"sim-few.csv", "sim-few-missed_pct.svg", "sim-few-timeline.svg", "index.csv", "index-lookup.svg"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func planJSON[T any](t *testing.T, stdin string, args ...string) (answer T) {
	t.Helper()
	status, out, errs := planCall(t, stdin, append([]string{"plan", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &answer); status != 0 || err != nil {
		t.Fatalf("%v %s: status %d, %v, %s", args, stdin, status, err, errs)
	}
	return answer
}

func TestPlanKeepsAStatefulStageOnOneCore(t *testing.T) {
	for cores, want := range map[string]float64{"0.5": 10_000, "1": 20_000, "8": 20_000} {
		text := strings.ReplaceAll(`{hosts: [{name: a, cpu: N}, {name: b, cpu: N}, {name: c, cpu: N}, {name: d, cpu: N}],
services: [{name: s, cpu: 5e-5, stateful: true}], apps: [{name: x, rate: 1, stages: [s]}, {name: y, rate: 1, stages: [s]}]}`, "N", cores)
		for _, app := range planJSON[planAnswer](t, text, "-").Apps {
			if math.Abs(app.MaxRate-want) > 1e-3 || math.Abs(app.PlannedRate-want) > 1 || len(app.Routes) != 1 {
				t.Errorf("on hosts of %s cores: %+v, want %v", cores, app, want)
			}
		}
	}
}

func TestPlanTakesWhatHasFaded(t *testing.T) {
	for _, tiny := range []string{"1e-6", "1e-9", "1e-12", "2e-15", "1e-16", "1e-40", "5e-324"} {
		text := strings.ReplaceAll(`{hosts: [{name: a, cpu: 1}, {name: b, cpu: 1}], hop_cpu_per_byte: 3e-9,
services: [{name: alert, cpu: 1e-4, selectivity: TINY, bytes: 50}, {name: mail, cpu: 1e-6, stateful: true}],
apps: [{name: x, rate: 100, host: a, stages: [alert, mail], sink: {host: a, cpu: 1e-6}}, {name: idle, rate: TINY, stages: [alert]}]}`, "TINY", tiny)
		if got := planJSON[planAnswer](t, text, "-"); math.Abs(got.Headroom-199) > 0.01 || math.Abs(got.Apps[1].MaxRate-20_000) > 1 {
			t.Errorf("with %s: %+v", tiny, got)
		}
	}
}
