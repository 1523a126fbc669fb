package costs

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/rehearsal"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/sdk/abi"
)

// together finds what the stages of one application cost beside each other, and what its sinks do.
type together struct {
	steps []rehearsal.Step
	// rows has the row of each step that is a stage.
	rows   []*Service
	header abi.Header
	sample abi.Records
}

// newTogether takes the application's steps, whose stages are those of the tree, and the batches of its input.
func newTogether(layout []deployment.Step, tree trial.Tree, rows []Service, input []sandbox.Input) *together {
	t, next := &together{rows: make([]*Service, len(layout)), header: input[0].Header}, 0
	t.header.Flags &^= abi.EndOfInput
	for i, step := range layout {
		if step.Sink != nil {
			t.steps = append(t.steps, rehearsal.Step{Step: step, Start: rehearsal.Sink(step.Sink)})
			continue
		}
		stage := tree[next]
		step.Builtin = stage.Builtin()
		step.Stateful = stage.Module.Stateful()
		step.Module = stage.Module.Hash()
		t.steps = append(t.steps, rehearsal.Step{
			Step: step, Module: stage.Module, Start: func(ctx context.Context) (rehearsal.Operator, error) { return stage.Start(ctx) },
		})
		t.rows[i] = &rows[next]
		next++
	}
	for _, in := range input {
		if len(t.sample) < 2*rehearsedBatches*cost.LocalBytes {
			t.sample = append(t.sample, in.Records...)
		}
	}
	return t
}

// measure takes full and local batches by turns for about so much CPU, since the machine's speed may change meanwhile.
func (t *together) measure(ctx context.Context, duration time.Duration) {
	count, _ := t.sample.Count()
	if count == 0 {
		return
	}
	size, byWork := float64(len(t.sample))/float64(count), max(1, cost.Work(len(t.steps))/t.perInput())
	if byWork == 1 {
		return // Nothing else counts beside such a stage, and timing it again would take long.
	}
	full, local := min(byWork, cost.Fitting(cost.BatchBytes, size)), min(byWork, cost.Fitting(cost.LocalBytes, size))
	inFull, inLocal := make([]stepTotal, len(t.steps)), make([]stepTotal, len(t.steps))
	for end := cpuclock.Thread() + duration; ctx.Err() == nil; {
		t.rehearse(ctx, t.cut(int(full), count), inFull)
		if local >= 1.5*full && float64(count) >= 2*local {
			t.rehearse(ctx, t.cut(int(local), count), inLocal)
		}
		if cpuclock.Thread() >= end {
			break
		}
	}
	for i, total := range inFull {
		switch row, parent := t.rows[i], t.steps[i].Parent; {
		case total.apart == 0:
		case row != nil:
			row.scale(total.fused / total.apart)
			row.CPULocal = row.CPU * min(1, (inLocal[i].fused/local)/(total.fused/full))
		case parent >= 0 && total.records > 0:
			t.rows[parent].CPUWrite += total.apart / total.records
		}
	}
}

// stepTotal is a step's CPU, alone and in one call with its neighbours, for so many records.
type stepTotal struct{ apart, fused, records float64 }

func (t *together) rehearse(ctx context.Context, batches []sandbox.Input, totals []stepTotal) {
	for i, timing := range rehearsal.Run(ctx, t.steps, batches) {
		totals[i].apart += timing.CPU
		totals[i].fused += timing.CPU * timing.Fused
		totals[i].records += timing.In
	}
}

// perInput is the CPU of all stages for one record of the input.
func (t *together) perInput() float64 {
	total, inflow := 1e-9, slices.Repeat([]float64{1}, len(t.steps))
	for i, step := range t.steps {
		if step.Parent >= 0 {
			inflow[i] = inflow[step.Parent] * t.rows[step.Parent].Selectivity
		}
		if t.rows[i] != nil {
			total += inflow[i] * t.rows[i].CPU
		}
	}
	return total
}

// cut returns batches of so many records from the sample's count, going round it if need be.
func (t *together) cut(size, count int) (batches []sandbox.Input) {
	rest := slices.Repeat(t.sample, 1+(rehearsedBatches*size-1)/count)
	for range rehearsedBatches {
		in := sandbox.Input{Header: t.header, Proven: true}
		in.Header.Count = uint32(size)
		in.Header.Sample = uint32(size)
		in.Records, rest = rest.Cut(size)
		batches = append(batches, in)
	}
	return batches
}

func (s *Service) scale(factor float64) {
	for _, cpu := range []*float64{&s.CPU, &s.CPULow, &s.CPUHigh, &s.CPUBase, &s.CPUPerByte} {
		*cpu *= factor
	}
	s.RecordsPerCore /= factor
}
