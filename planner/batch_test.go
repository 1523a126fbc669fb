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
