package planner

import "slices"

// batch is the input records in a batch at the application's rate.
func (a *App) batch() float64 {
	if a.Linger > 0 {
		return max(1, min(a.Batch, a.Rate*a.Linger))
	}
	return max(1, a.Batch)
}

// hopPerRecord spreads HopCPU over a batch at the application's rate.
func (a *App) hopPerRecord() float64 { return a.HopCPU / a.batch() }

// work is the CPU of an input record, in all stages.
func (a *App) work() float64 {
	work, emitted := a.CPU, make([]float64, len(a.Stages))
	for s, stage := range a.Stages {
		records := 1.0
		if stage.Parent != Ingress {
			records = emitted[stage.Parent]
		}
		work += records * stage.CPU
		emitted[s] = records * stage.Selectivity
	}
	return work
}

// AtRate returns a copy whose CPU costs are those of a record in the batches that its rate gives. It has no BatchCPU.
func (a *App) AtRate() App {
	// extra is how much more of a batch's cost falls on a record, where so many arrive for each input record.
	extra := func(records float64) float64 { return 1/max(1, records*a.batch()) - 1/max(1, records*a.Batch) }
	at := *a
	at.CPU += a.BatchCPU * extra(1)
	at.BatchCPU = 0
	at.Stages = slices.Clone(a.Stages)
	emitted := make([]float64, len(a.Stages))
	for s := range at.Stages {
		stage, records := &at.Stages[s], 1.0
		if stage.Parent > Ingress && stage.Parent < s {
			records = emitted[stage.Parent]
		}
		emitted[s] = records * stage.Selectivity
		if stage.BatchCPU > 0 {
			stage.CPU += stage.BatchCPU * extra(records)
			stage.BatchCPU = 0
		}
	}
	return at
}

// Busy returns a copy in which every batch is full, as it is once records have to queue.
// The limits of a cluster are those of this problem, whatever its present rates.
func (p *Problem) Busy() *Problem {
	busy := *p
	busy.Apps = slices.Clone(p.Apps)
	for q := range busy.Apps {
		busy.Apps[q].Linger = 0
	}
	return &busy
}
