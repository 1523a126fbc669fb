// Package rehearsal times a sample of records in full batches, on instances of its own whose output goes nowhere.
// A light flow cannot show those costs: its batches are small, and each meets cold caches.
package rehearsal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

const (
	// The first 1/warmUpShare of the batches is not counted.
	warmUpShare = 4
	// What may see a record twice takes the sample passes times. The mean counts, since a host pays for garbage and for a slow moment too.
	passes = 3
)

// Operator is an instance of a stage, or a sink.
type Operator interface {
	Process(context.Context, sandbox.Input, abi.Records) (sandbox.Result, error)
	Close()
}

// Step is a stage or a sink. One with no Start is left out, with all that it feeds.
type Step struct {
	deployment.Step
	Module *sandbox.Module
	Start  func(context.Context) (Operator, error)
}

// Timing is what a step did. It has no batches if the step was left out, or failed.
type Timing struct {
	profiler.Sums
	// Fused is the factor on its CPU where it runs in one call with its neighbours, or 1.
	Fused float64
}

// Run passes the batches through the steps, which are listed depth first.
func Run(ctx context.Context, steps []Step, batches []sandbox.Input) []Timing {
	parts := make([]*part, len(steps))
	for i, step := range steps {
		parts[i] = &part{inputs: batches}
		if step.Parent >= 0 {
			parts[i].inputs = parts[step.Parent].outputs
		}
		if step.Start != nil && parts[i].inputs != nil {
			parts[i].begin(ctx, step.Start)
			defer parts[i].close()
		}
	}
	chains := findChains(steps)
	for _, c := range chains {
		c.inputs = parts[c.first].inputs
		if c.inputs != nil {
			c.begin(ctx, c.start(steps))
			defer c.close()
		}
	}
	// Steps take turns, as on a host, so that none has the caches to itself.
	for pass := 1; pass < passes; pass++ {
		for b := range batches {
			for i, p := range parts {
				if !steps[i].Stateful {
					p.repeat(ctx, pass, b)
				}
			}
			for _, c := range chains {
				c.repeat(ctx, pass, b)
			}
		}
	}
	timings := make([]Timing, len(steps))
	for i, p := range parts {
		timings[i] = Timing{Sums: sumOf(p.visits), Fused: 1}
	}
	for _, c := range chains {
		c.shareOut(timings)
	}
	return timings
}

// part is one operator with its input. It has no visits once it has failed.
type part struct {
	operator        Operator
	inputs, outputs []sandbox.Input
	visits          []message.Visit
	last            sandbox.Result
}

func (p *part) begin(ctx context.Context, start func(context.Context) (Operator, error)) {
	operator, err := start(ctx)
	if err != nil {
		return
	}
	p.operator = operator
	for _, in := range p.inputs {
		result, err := p.process(ctx, in)
		if err != nil {
			p.outputs = nil
			p.visits = nil
			return
		}
		p.visits = append(p.visits, message.Visit{In: int(in.Header.Count), Out: result.Count, OutBytes: len(result.Records), CPU: result.CPU})
		in.Records = slices.Clone(result.Records)
		in.Header.Count = uint32(result.Count)
		p.outputs = append(p.outputs, in)
	}
}

// maxOutput bounds what is kept of a batch.
const maxOutput = 8 << 20

var errUnusual = errors.New("the batch caused a fault, or too much output")

func (p *part) process(ctx context.Context, in sandbox.Input) (sandbox.Result, error) {
	result, err := p.operator.Process(ctx, in, p.last.Recycle())
	p.last = result
	if len(result.Records) > maxOutput || slices.ContainsFunc(result.Rejected, func(r sandbox.Rejected) bool { return r.Fault }) {
		return result, errUnusual
	}
	return result, err
}

// repeat makes a batch's CPU the mean of the passes after the first, whose memory was new.
func (p *part) repeat(ctx context.Context, pass, batch int) {
	if p.visits == nil {
		return
	}
	result, err := p.process(ctx, p.inputs[batch])
	if err != nil {
		p.visits = nil
		return
	}
	p.visits[batch].CPU += (result.CPU - p.visits[batch].CPU) / time.Duration(pass)
}

func (p *part) close() {
	p.last.Buffer.Release()
	if p.operator != nil {
		p.operator.Close()
	}
}

func sumOf(visits []message.Visit) (sums profiler.Sums) {
	for _, v := range visits[len(visits)/warmUpShare:] {
		v.CPU = max(v.CPU, time.Nanosecond)
		sums.Add(1, profiler.Of(v))
	}
	return sums
}

// chain is the steps from first up to end, which a host would run as one call.
type chain struct {
	part
	first, end int
}

func findChains(steps []Step) (chains []*chain) {
	joinsLast := func(i int) bool {
		forks := slices.ContainsFunc(steps[i+1:], func(s Step) bool { return s.Parent == i-1 })
		return steps[i].Parent == i-1 && !forks && steps[i-1].Start != nil && steps[i].Start != nil && stage.Joins(steps[i-1].Step, steps[i].Step)
	}
	for i := 1; i < len(steps); i++ {
		if !joinsLast(i) {
			continue
		}
		if len(chains) == 0 || chains[len(chains)-1].end != i {
			chains = append(chains, &chain{first: i - 1})
		}
		chains[len(chains)-1].end = i + 1
	}
	return chains
}

func (c *chain) start(steps []Step) func(context.Context) (Operator, error) {
	var joined []deployment.Step
	for _, step := range steps[c.first:c.end] {
		joined = append(joined, step.Step)
	}
	return func(ctx context.Context) (Operator, error) {
		return stage.StartChain(ctx, joined, steps[c.first].Module, nil)
	}
}

func (c *chain) shareOut(timings []Timing) {
	apart := 0.0
	for _, t := range timings[c.first:c.end] {
		apart += t.CPU
	}
	for i := c.first; i < c.end && c.visits != nil && apart > 0; i++ {
		timings[i].Fused = sumOf(c.visits).CPU / apart
	}
}
