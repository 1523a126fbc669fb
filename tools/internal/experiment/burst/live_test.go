package burst

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/sim"
)

func TestAFittedClusterCarriesTwiceItsRates(t *testing.T) {
	drawn, err := Cluster(1, 11, 12, 0.8)
	if err != nil {
		t.Fatal(err)
	}
	p, err := overheads{message: 100e-6, perByte: 3e-9, call: 50e-6}.fit(drawn)
	if err != nil {
		t.Fatal(err)
	}
	if room, err := capacity(withRates(p, func(q int) float64 { return 2 * p.Apps[q].Rate })); err != nil || math.Abs(room-1) > 1e-3 {
		t.Errorf("twice the rates leave a factor of %v (%v)", room, err)
	}
	if _, err := (overheads{message: 1e-3}).fit(drawn); err == nil || !strings.Contains(err.Error(), "lend more cores") {
		t.Errorf("with hops that fill the hosts: %v", err)
	}
}

func TestALiveTrialAndItsTwinAreOfferedTheSameRecords(t *testing.T) {
	o := Defaults()
	o.Apps, o.Hosts, o.Seeds, o.Cores, o.Dir = 2, 2, 1, 0.2, t.TempDir()
	o.Levels, o.Policies, o.Warmup, o.Length, o.Buffer = []float64{50}, []string{"barre"}, 0, 300*time.Millisecond, time.Minute
	live := &Live{spin: 1e-7, overheads: overheads{message: firstHop}, fitted: map[uint64]overheads{}}
	var offered []float64
	for _, runner := range []Runner{live, live.Twin()} {
		s := newSweep(&o, workloads[0], runner)
		if err := s.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		r := s.results[cell{"barre", 50}][0]
		if offered = append(offered, r.Offered); r.Missed > 0 || r.MeanDelay <= 0 {
			t.Errorf("%s: %+v", runner.Name(), r)
		}
		if err := s.report(); err != nil {
			t.Fatal(err)
		}
		text, err := os.ReadFile(filepath.Join(o.Dir, runner.Name()+"-all-trials.csv"))
		if err != nil || !strings.Contains(string(text), "\n50,barre,1,0,") {
			t.Errorf("%s wrote %q (%v)", runner.Name(), text, err)
		}
	}
	if math.Abs(offered[0]/offered[1]-1) > 0.25 {
		t.Errorf("live and twin were offered %v", offered)
	}
}

func TestAPlanCountsOnceTheLastIngressHasIt(t *testing.T) {
	zero := time.Now()
	at := func(ms int) time.Time { return zero.Add(time.Duration(ms) * time.Millisecond) }
	log := newPlanLog(nil)
	log.decisions = []decision{{planner.Decision{Plan: &planner.Plan{Apps: []planner.AppPlan{{Name: "a"}, {Name: "b"}}}}, at(100)}}
	log.reported = map[string][]time.Time{"a": {at(100), at(150)}, "b": {at(90), at(140), at(190)}}
	log.rerouted = map[string][]time.Time{"a": {at(160)}, "b": {at(143)}}
	if got := log.replans(zero)[0].At; got != 143*time.Millisecond {
		t.Errorf("in force at %v", got)
	}
}

// scripted gives its results in turn.
type scripted struct {
	Simulator
	results []sim.Result
}

func (s *scripted) Run(context.Context, sim.Trial) (r sim.Result, err error) {
	r, s.results = s.results[0], s.results[1:]
	return r, nil
}

func TestTheLeastDisturbedRunIsKeptWhateverItMissed(t *testing.T) {
	for _, results := range [][]sim.Result{
		{{Missed: 7}, {}},
		{{Stolen: math.NaN(), Missed: 7}, {}},
		{{Stolen: 0.2}, {Stolen: 0.01, Missed: 7}, {}},
		{{Stolen: 0.2}, {Stolen: 0.1, Missed: 7}, {Stolen: 0.3}, {}},
	} {
		o, runner := Defaults(), &scripted{results: results}
		kept, err := newSweep(&o, workloads[0], runner).attempt(t.Context(), "barre", load{problem: &planner.Problem{}}, 1)
		if err != nil || kept.Missed != 7 || len(runner.results) != 1 {
			t.Errorf("of %+v it kept %+v (%v), and left %d", results, kept, err, len(runner.results))
		}
	}
}
