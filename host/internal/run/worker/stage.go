package worker

import (
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/stage"
	"github.com/weir/weir/sdk/abi"
)

// guestFlags are those that a stage may change for the stages after it.
const guestFlags = abi.Sampled | abi.WholeWindows

// runStages runs ready batches, lowest first, until there are none. It keeps
// its place in the CPU queue between them, or weights would count for nothing.
func (f *flow) runStages() {
	f.account.Acquire(f.ctx)
	var unpaid time.Duration
	for {
		b, operator := f.takeReady()
		if b == nil {
			f.account.Release(unpaid)
			return
		}
		if unpaid > 0 {
			f.account.Yield(f.ctx, unpaid)
		}
		unpaid = f.runStage(f.components[b.Step], operator, b)
	}
}

// takeReady returns the next batch with an idle instance, if there is one. With no batch it retires the runner.
func (f *flow) takeReady() (b *message.Batch, operator *sandbox.Operator) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil || f.gate.Ready() == 0 {
		f.runners--
		return nil, nil
	}
	b = f.gate.TakeStage()
	if c := f.components[b.Step]; len(c.idle) > 0 {
		operator, c.idle = c.idle[len(c.idle)-1], c.idle[:len(c.idle)-1]
	}
	return b, operator
}

// runStage returns the CPU that is not yet paid for.
func (f *flow) runStage(c *component, operator *sandbox.Operator, b *message.Batch) (unpaid time.Duration) {
	var err error
	if operator == nil {
		if operator, err = stage.Start(f.ctx, c.step, f.Deployment.Secret, c.module, nil, f.worker.Scratch); err != nil {
			f.fail(c.index, err)
			return 0
		}
	}
	out, unpaid, err := f.process(c, operator, b)
	if err != nil {
		operator.Close()
		f.fail(c.index, err)
		return unpaid
	}
	f.mu.Lock()
	c.idle, c.outBytes = append(c.idle, operator), len(out.Records)
	f.mu.Unlock()
	if c.snapshotsAfter(b) {
		s := f.announceSnapshot(c, b.Seq+1)
		// The gate must have the output before the stage resumes.
		defer f.running.Go(func() { f.takeSnapshot(c, operator, s) })
	}
	f.update(func() gate.Effects { return f.gate.Done(out) })
	return unpaid
}

func (c *component) snapshotsAfter(b *message.Batch) bool {
	return c.step.Stateful && b.Handling&message.Snapshot != 0
}

func (f *flow) process(c *component, operator *sandbox.Operator, b *message.Batch) (out *message.Batch, unpaid time.Duration, err error) {
	f.mu.Lock()
	room := min(c.outBytes+c.outBytes/8, 2*len(b.Records))
	f.mu.Unlock()
	var dst abi.Records
	var memory *buffer.Buffer
	if !c.step.Stateful {
		dst, memory = buffer.New(room)
	} else { // the output is kept, to answer duplicates
		dst = make(abi.Records, 0, room)
	}
	var paid, waited time.Duration
	began := time.Now()
	result, err := operator.Process(f.ctx, sandbox.Input{
		Header: b.Header, Records: b.Records, Table: b.Table, Proven: b.Route[c.index].Proven,
		Yield: func(cpu time.Duration) {
			paused := time.Now()
			f.account.Yield(f.ctx, cpu)
			profiler.Process.Metered(cpu)
			paid, waited = paid+cpu, waited+time.Since(paused)
		},
	}, dst)
	if err != nil {
		return nil, 0, err
	}
	b.Buffer.Release()
	if result.Buffer != nil {
		memory = result.Buffer
	}
	unpaid = max(1, result.CPU-paid)
	profiler.Process.Metered(unpaid)
	f.worker.Pool.Ran(result.CPU, time.Since(began)-waited)

	visit := f.visitOf(b, result)
	visit.Snapshot = c.snapshotsAfter(b)
	f.worker.Costs.Add(c.step.Service, c.step.Module, c.step.Stateful, visit)

	next := *b
	next.Records, next.Buffer, next.Trail = result.Records, memory, b.Trail.With(visit)
	next.Header.Count, next.Header.Weight = uint32(result.Count), result.Header.Weight
	next.Header.Flags = b.Header.Flags&^guestFlags | result.Header.Flags&guestFlags
	return &next, unpaid, nil
}

func (f *flow) visitOf(b *message.Batch, result sandbox.Result) message.Visit {
	visit := message.Visit{
		Step: b.Step, Host: f.worker.Links.Self(), CPU: result.CPU,
		In: int(b.Header.Count), Out: result.Count, Late: int(result.Header.Late),
		OutBytes: len(result.Records) - result.Count*abi.RecordOverhead,
	}
	for _, r := range result.Rejected {
		visit.Rejected = append(visit.Rejected, message.Rejected{Origin: r.Origin, Bytes: r.Bytes, Reason: r.Reason, Stack: r.Stack, Fault: r.Fault})
	}
	for _, line := range result.Logs {
		visit.Logs = append(visit.Logs, message.Log{Level: line.Level, Text: line.Text})
	}
	return visit
}
