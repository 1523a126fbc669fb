package flow

import (
	"math"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
)

// foldAndMerge is a stage that makes one record of each batch, and one that takes a while over that.
func foldAndMerge(records int, fold, merge time.Duration) []message.Visit {
	return []message.Visit{{Step: 0, In: records, Out: 1, OutBytes: 40 * records, CPU: fold}, {Step: 1, In: 1, CPU: merge}}
}

func TestARehearsalStandsInOnlyForSmallBatchesLikeItsOwn(t *testing.T) {
	const us = time.Microsecond
	for name, c := range map[string]struct {
		size int
		live []message.Visit
		want float64 // µs for an input record
	}{
		"small batches":              {80, foldAndMerge(50, 100*us, 100*us), (200 + 400) / 800.0},
		"batches that are full":      {80, foldAndMerge(800, 240*us, 480*us), (240 + 480) / 800.0},
		"records of another size":    {200, foldAndMerge(50, 100*us, 100*us), (100 + 100) / 50.0},
		"a stage that became dearer": {80, foldAndMerge(50, 2150*us, 100*us), 0.75*2000/50 + 400/800.0},
	} {
		costs := newCosts(chain(2))
		costs.rehearsedSize = 80
		costs.rehearsal.Steps = make([]profiler.Sums, len(costs.steps))
		for _, visit := range foldAndMerge(800, 200*us, 400*us) {
			costs.rehearsal.Steps[visit.Step] = profiler.Of(visit)
		}
		costs.read(zero, Arrived{Chunk: &connector.Chunk{Count: 1, Records: make([]byte, c.size)}})
		for range 10 {
			costs.deliver(zero, c.live[0].In, c.live)
		}
		_, steps := costs.inBatchesOf(800)
		if got := 1e6 * (steps[0].cpu + steps[1].inflow*steps[1].cpu); math.Abs(got-c.want) > 1e-6 {
			t.Errorf("with %s a record costs %v µs, want %v", name, got, c.want)
		}
	}
}

func TestTheCostOfABatchDoesNotKeepBatchesSmall(t *testing.T) {
	costs := newCosts(chain(1))
	for i := range 100 {
		records := 9 + i%3
		costs.deliver(zero, records, []message.Visit{{In: records, CPU: time.Duration(4900+10*records) * time.Microsecond}})
	}
	s := sizer{setting: testSetting(chain(1)), router: &router{}, costs: &costs}
	if limit := s.limit(); limit < 30 {
		t.Errorf("ten records take 0.1 ms of a batch's 5, and the limit is %d", limit)
	}
}

func TestRehearsalsAreAveragedAndTheFirstComeCloseTogether(t *testing.T) {
	f := newRig(t, deployment.Shed{Latency: time.Second}, time.Microsecond).Flow
	f.costs.read(zero, Arrived{Chunk: &connector.Chunk{Count: 1, Records: make([]byte, 80)}})
	var waits []time.Duration
	for i := range 6 {
		swinging := profiler.Of(message.Visit{In: 1000, CPU: time.Duration(1+i%2) * ms})
		f.rehearsed(zero, Rehearsed{Deployment: f.costs.d, Steps: []profiler.Sums{swinging, {}}, CPU: 20 * ms})
		waits = append(waits, f.costs.rehearser.next.Sub(zero))
	}
	if cpu := f.costs.rehearsal.Steps[0].Cost().CPU; math.Abs(cpu-1.5e-6) > 0.1e-6 || waits[2] > time.Second || waits[3] < time.Minute {
		t.Errorf("a record costs %v, with rehearsals after %v", cpu, waits)
	}
}
