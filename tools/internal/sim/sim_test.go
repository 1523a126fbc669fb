package sim

import (
	"context"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/planner"
)

// trial offers rate to one stage, which can take 1,000 records a second on each host.
func trial(rate float64, hosts ...string) Trial {
	p := &planner.Problem{Apps: []planner.App{{Name: "one", Rate: rate, Stages: []planner.Stage{{Parent: planner.Ingress, CPU: 0.001}}}}}
	for _, name := range hosts {
		p.Hosts = append(p.Hosts, planner.Host{Name: name, CPU: 1})
	}
	return Trial{
		Problem: p, Policy: planner.NewBARRE(planner.BARREOptions{}),
		Warmup: 2 * time.Second, Duration: 12 * time.Second, Buffer: 250 * time.Millisecond, Deadline: 100 * time.Millisecond,
	}
}

func run(t *testing.T, trial Trial) Result {
	t.Helper()
	r, err := Run(t.Context(), trial)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestLightLoadTakesTheLingerAndTheWork(t *testing.T) {
	light := trial(400, "a")
	light.Even = true
	r := run(t, light)
	near(t, "offered", r.Offered, 4000, 2)
	near(t, "on time", r.OnTime, r.Offered, 0)
	near(t, "mean delay", r.MeanDelay.Seconds(), 0.0025+0.002, 1e-4)
}

// At twice the capacity the buffer of 500 records stays full, so by Little's law each waits half a second.
func TestOverloadMissesTheExcess(t *testing.T) {
	cpu, network := trial(2000, "a"), trial(2000, "a", "b")
	network.Problem.Hosts[1] = planner.Host{Name: "b", CPU: 100, Net: 1e5}
	app := &network.Problem.Apps[0]
	app.Host, app.Bytes, app.Stages[0].Hosts = "a", 100, []string{"b"}
	for _, overloaded := range []Trial{cpu, network} {
		r := run(t, overloaded)
		near(t, "the missed share", r.Missed/r.Offered, 0.5, 0.02)
		near(t, "mean delay", r.MeanDelay.Seconds(), 0.5, 0.02)
		near(t, "on time", r.OnTime, 0, 0)
	}
}

func TestAHostSharesItsCPUFairly(t *testing.T) {
	shared := trial(300, "a")
	greedy := shared.Problem.Apps[0]
	greedy.Name, greedy.Rate = "greedy", 3000
	shared.Problem.Apps = append(shared.Problem.Apps, greedy)
	near(t, "records on time", run(t, shared).OnTime, 3000, 200)
}

func TestBARREMovesWorkOffAHostThatLosesItsCPU(t *testing.T) {
	compiling := trial(1500, "a", "b", "c")
	compiling.CPU = map[string]Schedule{"a": {{At: 5 * time.Second, Value: 0.1}}}
	r := run(t, compiling)
	if r.Missed > 0 || len(r.Replans) < 2 || r.Replans[1].Cause != "CPU of a changed" {
		t.Errorf("missed %v with the plans %v", r.Missed, r.Replans)
	}
}

func TestASeedRepeatsARun(t *testing.T) {
	other := trial(1900, "a", "b")
	other.Seed = 1
	first := run(t, trial(1900, "a", "b"))
	if !reflect.DeepEqual(first, run(t, trial(1900, "a", "b"))) || reflect.DeepEqual(first, run(t, other)) {
		t.Error("the result does not follow the seed")
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, trial(1, "a")); err == nil {
		t.Error("no error")
	}
}
