package planner

import (
	"testing"
	"time"
)

// hopping sends batches of 20 ms, or of 100 records, over a hop that costs each end 1 ms.
func hopping(rate float64) *Problem {
	app := pipeline("one", rate, 0, []string{"b"})
	app.Host, app.HopCPU, app.Batch, app.Linger = "a", 1e-3, 100, 0.02
	return &Problem{Hosts: oneCoreHosts("a", "b"), Apps: []App{app}}
}

func TestAHopIsPaidForByTheBatch(t *testing.T) {
	for rate, load := range map[float64]float64{10: 0.01, 100: 0.05, 4000: 0.05, 20_000: 0.2} {
		wantNear(t, "load", 1/(1+solved(Solve(hopping(rate), Relative)).Headroom), load, 1e-9)
	}
}

func TestABurstIsPlannedWithItsLargerBatches(t *testing.T) {
	l := newLeader(hopping(1000), BARREOptions{})
	l.run(2 * time.Second)
	l.rates["one"] = 4000
	first := l.run(reportSpan)
	if len(first) == 0 {
		t.Fatal("the burst was not seen")
	}
	wantNear(t, "headroom", first[0].Plan.Headroom, 19, 1e-6)
}

func TestAStageIsPaidForByTheBatchAndItsLimitByFullOnes(t *testing.T) {
	// A batch costs 1 ms and a record 10 µs, which is 20 µs in a full batch.
	for rate, load := range map[float64]float64{10: 0.0101, 1000: 0.06, 20_000: 0.4} {
		app := pipeline("one", rate, 20e-6, []string{"a"})
		app.Batch = 100
		app.Linger = 0.02
		app.Stages[0].BatchCPU = 1e-3
		p := &Problem{Hosts: oneCoreHosts("a"), Apps: []App{app}}
		wantNear(t, "load", 1/(1+solved(Solve(p, Relative)).Headroom), load, 1e-9)
		wantNear(t, "the limit", solved(MaxRates(p))[0], 50_000, 1e-3)
	}
}

func TestASerialStageUsesOneCore(t *testing.T) {
	app := pipeline("one", 100, 1e-3, []string{"big"})
	app.Stages[0].Serial = true
	p := &Problem{Hosts: []Host{{Name: "big", CPU: 8, Speed: 2}}, Apps: []App{app}}
	wantNear(t, "the limit", solved(MaxRates(p))[0], 2000, 1e-6)
	if got := solved(Bottlenecks(p, Relative)); len(got) != 1 || got[0].Resource != "one core" || got[0].CoreGain != 0 {
		t.Errorf("the bottlenecks are %+v", got)
	}
}
