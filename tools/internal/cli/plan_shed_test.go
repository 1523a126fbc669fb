package cli

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/scenario"
)

const (
	shedScenarios  = "../../../examples/scenarios/"
	shedTwoServers = shedScenarios + "shed-two-servers.json"
)

func runShed(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	status = Run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), status
}

func shedJSON(t *testing.T, args ...string) (answer shedAnswer, stderr string) {
	t.Helper()
	stdout, stderr, status := runShed(t, append([]string{"plan", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &answer); err != nil || status != 0 {
		t.Fatalf("%v: status %d, %v: %s", args, status, err, stderr)
	}
	return answer, stderr
}

// shedCPU is the load on the busiest host, as a fraction of its CPU.
func shedCPU(p *planner.Problem, answer shedAnswer) (most float64) {
	load := map[string]float64{}
	for q, app := range p.Apps {
		levels, flow := make([]float64, len(app.Stages)), map[int]float64{planner.Ingress: app.Rate}
		for o, s := range app.Outputs() {
			for ; s != planner.Ingress; s = app.Stages[s].Parent {
				levels[s] = max(levels[s], answer.Apps[q].Keep[o])
			}
		}
		for s, stage := range app.Stages {
			flow[s] = flow[stage.Parent] * stage.Selectivity
			for _, route := range answer.Apps[q].Routes {
				load[route.Hosts[s]] += route.Share * flow[stage.Parent] * levels[s] * stage.CPU
			}
		}
	}
	for _, host := range p.Hosts {
		most = max(most, load[host.Name]/host.Speed/host.CPU)
	}
	return most
}

func TestPlanShedMeetsTheKnownOptima(t *testing.T) {
	wants, err := filepath.Glob(shedScenarios + "shed-*.want.json")
	if err != nil || len(wants) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range wants {
		var want struct{ Score float64 }
		data, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(data, &want) != nil {
			t.Fatalf("cannot read %s: %v", file, err)
		}
		file = strings.Replace(file, ".want", "", 1)
		p, err := scenario.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		for method, loss := range map[string]float64{"solver": 1e-9, "fit": 0.05, "local": 0.6} {
			answer, _ := shedJSON(t, file, "--shed", method)
			if got := answer.Score / want.Score; got < 1-loss || got > 1+1e-9 || answer.Error != nil && got < 1-*answer.Error-1e-9 {
				t.Errorf("%s, %s: score %v, and the optimum is %v", file, method, answer.Score, want.Score)
			}
			if load := shedCPU(p, answer); load > 1+1e-9 {
				t.Errorf("%s, %s: a host is at %v", file, method, load)
			}
		}
	}
}

func TestPlanShedOnTheSlidesExample(t *testing.T) {
	for args, want := range map[string][]float64{
		"--shed solver":                      {0.2, 0.4},
		"--shed local":                       {1.0 / 3, 0},
		"--shed solver --min-share 0.24":     {0.24, 0.28},
		"--shed fit --rates one=0.1,two=0.1": {1, 1},
	} {
		answer, stderr := shedJSON(t, append(strings.Fields(args), shedTwoServers)...)
		got := slices.Concat(answer.Apps[0].Keep, answer.Apps[1].Keep)
		if stderr != "" || !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			t.Errorf("%s: keeps %v, want %v; stderr %q", args, got, want, stderr)
		}
	}
	stdout, _, _ := runShed(t, "plan", shedTwoServers, "--shed", "solver")
	if words := strings.Join(strings.Fields(stdout), " "); !strings.Contains(words, "one b1 1 20% 0.2 0.2") || !strings.Contains(words, "score is 0.6, of 2") {
		t.Errorf("got\n%s", stdout)
	}
	if stdout, _, _ = runShed(t, "plan", shedTwoServers, "--shed", "solver", "--rates", "one=2500000"); !strings.Contains(stdout, "of 2500001 with") {
		t.Errorf("got\n%s", stdout)
	}
}

func TestPlanShedWarnsOfWhatItCannotGive(t *testing.T) {
	for args, want := range map[string]string{
		"--shed fit --fit-size 2 --fit-passes 0": "not the 5% asked for",
		"--shed solver --min-share 0.5":          `"one" does not fit; it gets 25%`,
	} {
		if _, stderr := shedJSON(t, append(strings.Fields(args), shedTwoServers)...); !strings.Contains(stderr, want) {
			t.Errorf("%s: stderr %q lacks %q", args, stderr, want)
		}
	}
}

func TestPlanShedRefusesWrongCalls(t *testing.T) {
	for args, want := range map[string]string{
		"--shed best":                   "solver, fit or local",
		"--shed solver --fit-error 0.1": "needs --shed fit",
		"--shed fit --fit-error 0":      "--fit-error",
		"--shed fit --fit-size 0":       "--fit-size",
		"--shed fit --fit-passes -1":    "--fit-passes",
		"--shed fit --min-share NaN":    "--min-share",
		"--min-share 0.1":               "--shed",
	} {
		_, stderr, status := runShed(t, append([]string{"plan", shedTwoServers}, strings.Fields(args)...)...)
		if status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, stderr %q", args, status, stderr)
		}
	}
}

func TestTheSolverHeedsTheKindOfHeadroom(t *testing.T) {
	// Each of two rates of 1 must fall to a quarter.
	if answer, _ := shedJSON(t, shedTwoServers, "--shed", "solver", "--headroom", "absolute"); math.Abs(answer.Headroom+0.75) > 1e-6 || answer.Score < 0.599 {
		t.Errorf("got %+v", answer)
	}
	const fits = shedScenarios + "burst-3x4.json"
	relative, _ := shedJSON(t, fits, "--shed", "solver", "--headroom", "relative")
	absolute, _ := shedJSON(t, fits, "--shed", "solver", "--headroom", "absolute")
	if relative.Headroom == absolute.Headroom || absolute.Score != relative.Score {
		t.Errorf("got %+v and %+v", relative, absolute)
	}
}
