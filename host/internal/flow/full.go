package flow

import (
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
)

const (
	// Waking with cold caches adds at most about coldStart to a batch, and coldShare of the rest. A
	// rehearsal is not believed beyond that: its instance has little state, and its host may be faster.
	coldStart, coldShare = 150e-6, 0.25
	// A rehearsal no longer counts once records have changed in size by the factor resized.
	resized = 1.5
)

// fullCost is what the source or a step does in full batches.
type fullCost struct {
	// cpu is for one of its own records, of which inflow come for each of the input.
	cpu, perBatch, inflow float64
	selectivity, bytes    float64
	rehearsed             bool
}

// small reports whether recent batches had under half of so many input records.
func (c *costs) small(full float64) bool {
	return len(c.steps) > 0 && 2*c.steps[0].In < full*c.steps[0].Batches
}

// fullBatch is the input records that a batch grows to under load.
func (f *Flow) fullBatch() float64 {
	c := &f.costs
	fits := cost.Fitting(cost.BatchBytes, c.source.Cost().Bytes)
	_, steps := c.inBatchesOf(min(float64(f.sizer.limit()), fits))
	work := 1e-9
	for _, step := range steps {
		work += step.inflow * step.cpu
	}
	return min(float64(f.sizer.limitAt(work)), fits)
}

// rehearsedAt reports whether the rehearsals were of records of about that size.
func (c *costs) rehearsedAt(size float64) bool {
	return size < resized*c.rehearsedSize && c.rehearsedSize < resized*size
}

// inBatchesOf returns the costs in batches of so many input records, or as they are if batches have more.
// They come from rehearsals while batches are small, and else from a line through those.
func (c *costs) inBatchesOf(batch float64) (source fullCost, steps []fullCost) {
	var rehearsal Rehearsed
	if c.rehearsedAt(c.source.Cost().Bytes) {
		rehearsal = c.rehearsal
	}
	source = byLine(c.source, 1, batch)
	if 2*c.source.In < batch*c.source.Batches {
		source.take(rehearsal.Source, c.source, 1, batch)
	}
	steps = make([]fullCost, len(c.steps))
	for i, live := range c.steps {
		inflow := 1.0
		if parent := c.d.Steps[i].Parent; parent != planner.Ingress {
			inflow = steps[parent].inflow * steps[parent].selectivity
		}
		steps[i] = byLine(live, inflow, batch)
		if inflow > 0 && inflow < c.inflow[i]/2 {
			// The same input comes in fewer records, which takes no less work and gives no less output.
			steps[i].cpu = live.Cost().CPU * c.inflow[i] / inflow
			steps[i].selectivity *= c.inflow[i] / inflow
		}
		if rehearsal.Steps != nil && c.small(batch) {
			steps[i].take(rehearsal.Steps[i], live, c.inflow[i], batch)
			if !c.d.Steps[i].Stateful {
				steps[i].fold(rehearsal.Steps[i])
			}
		}
	}
	return source, steps
}

func byLine(live profiler.Sums, inflow, batch float64) fullCost {
	means := live.Cost()
	return fullCost{cpu: live.InBatchesOf(inflow * batch), perBatch: means.CPUPerBatch, inflow: inflow, selectivity: means.Selectivity, bytes: means.Bytes}
}

// take replaces the line by a rehearsal. liveInflow is the step's records for one of the input at present.
func (f *fullCost) take(rehearsed, live profiler.Sums, liveInflow, batch float64) {
	if rehearsed.In == 0 || live.In == 0 || f.inflow == 0 {
		return
	}
	most := live.Cost().CPU * liveInflow / f.inflow
	least := most * (1 - coldShare) * (1 - coldStart*live.Batches/max(live.CPU, coldStart))
	f.cpu = min(most, max(least, rehearsed.CPU/rehearsed.In))
	f.rehearsed = true
	// The rest of what a small batch costs is that of a batch.
	if spread := live.Batches/live.In - 1/max(1, f.inflow*batch); spread > 0 {
		f.perBatch = max(0, min(live.CPU/live.Batches, (live.Cost().CPU-f.cpu)/spread))
	}
}

// fold takes the output of a stage that folds each batch into a few records, and so emits
// fewer for each that it gets in a larger one. That of any other stage is better judged live.
func (f *fullCost) fold(rehearsed profiler.Sums) {
	if folded := rehearsed.Cost(); rehearsed.Out >= max(1, rehearsed.Batches) && folded.Selectivity < f.selectivity/2 {
		f.selectivity = folded.Selectivity
		f.bytes = folded.Bytes
	}
}
