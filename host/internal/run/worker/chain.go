package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// Adjacent built-ins that a route puts on one host run as one call, which is
// only a short cut: each stage still adds its own visit to the trail. A call that
// logs or sets aside anything is thrown away, and the stages run one by one.

const (
	maxChain = 16
	// minChainRecords keeps a light flow from paying for an instance that would save it nothing.
	minChainRecords = 32
	// A batch in every apartEvery goes stage by stage, to show how they share a chain's CPU.
	// It is a prime, so that no host misses all of those in a rota.
	apartEvery = 127
	// maxPause is the most batches that go stage by stage after a call was thrown away.
	maxPause = 255
)

// chain is the stages that may run in one call, from a component on. It is under the flow's lock.
type chain struct {
	parts     []*component // none, or two or more
	instances instances
	// wait is how many batches go stage by stage before the next try, and pause what the next failure sets it to.
	wait, pause int
}

// recordCost follows what a stage takes when it runs by itself.
type recordCost struct{ cpu, records float64 }

func (r *recordCost) add(visit message.Visit) {
	const memory = 0.75
	r.cpu = memory*r.cpu + float64(visit.CPU)
	r.records = memory*r.records + float64(visit.In)
}

// of returns the CPU for a batch. It is above 0.
func (r *recordCost) of(records int) float64 {
	return (r.cpu + 1) * float64(records+1) / (r.records + 1)
}

// findChains follows the opening of the steps.
func (f *flow) findChains() {
	only := func(c *component) *component { // steps are listed depth first
		if next := c.index + 1; next < len(f.components) && len(f.Deployment.Children(c.index)) == 1 {
			return f.components[next]
		}
		return nil
	}
	for _, c := range slices.Backward(f.components) {
		if c == nil || !c.step.Builtin {
			continue
		}
		if next := only(c); next != nil && stage.Joins(c.step, next.step) {
			rest := next.chain.parts[min(1, len(next.chain.parts)):min(maxChain-1, len(next.chain.parts))]
			c.chain.parts = append([]*component{c, next}, rest...)
		}
	}
}

// takeChain returns the stages that should take b in one call, if any, with an idle instance if there is one.
func (f *flow) takeChain(c *component, b *message.Batch) (parts []*component, operator *sandbox.Operator) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ch := &c.chain
	apart := func(part *component) bool {
		hop := b.Route[part.index]
		return part != c && (hop.Host != b.Route[c.index].Host || hop.Keep < 1)
	}
	if len(ch.parts) == 0 || c.alone.records < minChainRecords || b.Header.Count < minChainRecords ||
		b.Seq%apartEvery == 0 || b.Header.Flags&abi.EndOfInput != 0 || slices.ContainsFunc(ch.parts, apart) ||
		slices.ContainsFunc(ch.parts[:len(ch.parts)-1], f.watched) {
		return nil, nil
	}
	if ch.wait > 0 {
		ch.wait--
		return nil, nil
	}
	return ch.parts, ch.instances.take()
}

// runChain returns the CPU that is not yet paid for, and whether it has passed b on.
func (f *flow) runChain(parts []*component, operator *sandbox.Operator, b *message.Batch) (unpaid time.Duration, done bool) {
	ch := &parts[0].chain
	if operator == nil {
		operator = f.startChain(parts)
	}
	if operator == nil {
		return 0, false
	}
	last := parts[len(parts)-1]
	result, memory, unpaid, err := f.call(last, operator, b.Seq, inputOf(b))
	done = err == nil && len(result.Rejected) == 0 && len(result.Logs) == 0

	f.mu.Lock()
	ch.instances.put(operator)
	if !done {
		ch.wait = ch.pause
		ch.pause = min(2*ch.pause+1, maxPause)
		f.mu.Unlock()
		memory.Release()
		return unpaid, false
	}
	ch.pause /= 2
	last.outBytes = len(result.Records)
	visits := f.shareOut(parts, b, &result)
	f.mu.Unlock()

	inBytes := len(b.Records)
	out := outputOf(b, result, memory)
	out.Step = last.index
	for i, visit := range visits {
		f.worker.Costs.Add(parts[i].use, visit, inBytes)
		inBytes = visit.OutBytes
		out.Trail = out.Trail.With(visit)
		if parts[i] != last {
			f.showSome(out.Seq, visit.Step, visit.Out, nil)
		}
	}
	f.show(out)
	f.update(func() gate.Effects { return f.gate.Done(out) })
	return unpaid, true
}

// startChain returns nil if it fails. If the module refuses the chain, later batches try one that is shorter.
func (f *flow) startChain(parts []*component) *sandbox.Operator {
	steps := make([]deployment.Step, len(parts))
	for i, part := range parts {
		steps[i] = part.step
	}
	operator, err := stage.StartChain(f.ctx, steps, parts[0].module, f.worker.Scratch)
	if err == nil {
		return operator
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	ch := &parts[0].chain
	switch _, refused := errors.AsType[*sandbox.ConfigError](err); {
	case !refused:
		ch.wait = maxPause
	case len(parts) == 2:
		ch.parts = nil
	case len(parts) == len(ch.parts):
		ch.parts = parts[:len(parts)-1]
	}
	return nil
}

// shareOut makes a visit for each stage of a call. They share its CPU as they would have, had they run one by one.
func (f *flow) shareOut(parts []*component, b *message.Batch, result *sandbox.Result) []message.Visit {
	visits, costs := make([]message.Visit, len(parts)), make([]float64, len(parts))
	in, total := int(b.Header.Count), 0.0
	for i, passed := range stage.CutTally(result, len(parts)) {
		visits[i] = message.Visit{Step: parts[i].index, Host: f.worker.Links.Self(), In: in, Out: passed.Records, OutBytes: passed.Bytes}
		costs[i] = parts[i].alone.of(in)
		total += costs[i]
		in = passed.Records
	}
	for i := range visits {
		visits[i].CPU = time.Duration(float64(result.CPU) * costs[i] / total)
	}
	visits[len(visits)-1].Late = int(result.Header.Late)
	return visits
}
