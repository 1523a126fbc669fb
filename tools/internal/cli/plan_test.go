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
