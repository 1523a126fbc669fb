package worker

import (
	"time"

	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// runStages runs ready batches, lowest first, until there are none. It keeps
// its place in the CPU queue between them, or weights would count for nothing.
func (f *flow) runStages() {
	f.account.Acquire(f.ctx)
	var unpaid time.Duration
	for {
		b := f.takeReady()
		if b == nil {
			f.account.Release(unpaid)
			return
		}
		if unpaid > 0 {
			f.account.Yield(f.ctx, unpaid)
		}
		unpaid = f.run(f.components[b.Step], b)
	}
}

// takeReady returns the next batch. With none it retires the runner.
func (f *flow) takeReady() *message.Batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil || f.gate.Ready() == 0 {
		f.runners--
		return nil
	}
	return f.gate.TakeStage()
}

// run returns the CPU that is not yet paid for, as runStage does.
func (f *flow) run(c *component, b *message.Batch) (unpaid time.Duration) {
	if parts, operator := f.takeChain(c, b); parts != nil {
		var done bool
		unpaid, done = f.runChain(parts, operator, b)
		if done {
			return unpaid
		}
	}
	return unpaid + f.runStage(c, b)
}

func (f *flow) runStage(c *component, b *message.Batch) (unpaid time.Duration) {
	f.mu.Lock()
	operator := c.instances.take()
	f.mu.Unlock()
	var err error
	if operator == nil {
		if operator, err = stage.Start(f.ctx, c.step, f.Deployment.Secret, c.loaded(), nil, f.worker.Scratch); err != nil {
			f.fail(c.index, err)
			return 0
		}
	}
	result, memory, unpaid, err := f.call(c, operator, b.Seq, inputOf(b))
	if err != nil {
		operator.Close()
		f.fail(c.index, err)
		return unpaid
	}
	visit := f.visitOf(b.Step, result)
	visit.Snapshot = c.snapshotsAfter(b)
	f.worker.Costs.Add(c.use, visit, len(b.Records))
	out := outputOf(b, result, memory)
	out.Trail = b.Trail.With(visit)
	f.show(out)

	f.mu.Lock()
	c.instances.put(operator)
	c.outBytes = len(out.Records)
	c.alone.add(visit)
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

func inputOf(b *message.Batch) sandbox.Input {
	return sandbox.Input{Header: b.Header, Records: b.Records, Table: b.Table, Proven: b.Route[b.Step].Proven}
}

// call gives batch seq to an operator whose output is c's. memory holds the result's records, and unpaid is CPU.
func (f *flow) call(c *component, operator *sandbox.Operator, seq uint64, in sandbox.Input) (result sandbox.Result, memory *buffer.Buffer, unpaid time.Duration, err error) {
	f.mu.Lock()
	room := min(c.outBytes+c.outBytes/8, 8*len(in.Records))
	f.mu.Unlock()
	var dst abi.Records
	if !c.step.Stateful {
		dst, memory = buffer.New(room)
	} else { // the output is kept, to answer duplicates
		dst = make(abi.Records, 0, room)
	}
	var paid, waited time.Duration
	began := time.Now()
	stallsAt := began.Add(stalledAfter)
	in.Yield = func(cpu time.Duration) {
		paused := time.Now()
		// A record may never end, and a large state is now and then slow to grow or copy. Checking here costs a batch no timer.
		if paused.After(stallsAt) {
			f.tellStall(c.index, seq)
			stallsAt = paused.Add(stalledEvery)
		}
		f.account.Yield(f.ctx, cpu)
		profiler.Process.Metered(cpu)
		paid, waited = paid+cpu, waited+time.Since(paused)
	}
	result, err = operator.Process(f.ctx, in, dst)
	if err != nil {
		return result, nil, 0, err
	}
	if result.Buffer != nil {
		memory = result.Buffer
	}
	unpaid = max(1, result.CPU-paid)
	profiler.Process.Metered(unpaid)
	f.worker.Pool.Ran(result.CPU, time.Since(began)-waited)
	return result, memory, unpaid, nil
}

// outputOf returns what b becomes, apart from its trail, and releases b's records.
func outputOf(b *message.Batch, result sandbox.Result, memory *buffer.Buffer) *message.Batch {
	b.Buffer.Release()
	next := b.Made(result.Records, result.Count, result.Header)
	next.Buffer = memory
	return next
}

func (f *flow) visitOf(step int, result sandbox.Result) message.Visit {
	visit := message.Visit{
		Step: step, Host: f.worker.Links.Self(), CPU: result.CPU, In: int(result.Header.Count), Out: result.Count,
		OutBytes: len(result.Records) - result.Count*abi.RecordOverhead,
	}
	result.Tell(&visit)
	return visit
}
