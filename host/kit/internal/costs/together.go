package costs

import (
	"context"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/rehearsal"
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

func (t *together) measure(ctx context.Context) {
	count, _ := t.sample.Count()
	if count == 0 {
		return
	}
	size, byWork := float64(len(t.sample))/float64(count), max(1, cost.Work(len(t.steps))/t.perInput())
	if byWork == 1 {
		return // Nothing else counts beside such a stage, and timing it again would take long.
	}
	full := min(byWork, cost.Fitting(cost.BatchBytes, size))
	timings := rehearsal.Run(ctx, t.steps, t.cut(int(full), count))
	for i, timing := range timings {
		if parent := t.steps[i].Parent; t.rows[i] != nil {
			t.rows[i].scale(timing.Fused)
		} else if parent >= 0 && timing.In > 0 {
			t.rows[parent].CPUWrite += timing.CPU / timing.In
		}
	}
	local := min(byWork, cost.Fitting(cost.LocalBytes, size))
	if local < 1.5*full || float64(count) < 2*local {
		return
	}
	for i, timing := range rehearsal.Run(ctx, t.steps, t.cut(int(local), count)) {
		if before := timings[i]; t.rows[i] != nil && timing.CPU > 0 && before.CPU > 0 {
			t.rows[i].CPULocal = t.rows[i].CPU * min(1, (timing.CPU*timing.Fused/local)/(before.CPU*before.Fused/full))
		}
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
