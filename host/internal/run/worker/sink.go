package worker

import (
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// runSink writes whatever is next in order and flushes it all at once, so a
// sink that is slow to acknowledge gets larger groups rather than a lower rate.
func (f *flow) runSink(c *component) {
	account := f.worker.Pool.NewAccount()
	open := true
	defer func() {
		if open {
			_ = c.sink.Close() // What it could still lose was never acknowledged.
		}
	}()
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-c.wake:
		}
		var group []*message.Batch
		f.update(func() (none gate.Effects) {
			group = f.gate.TakeGroup(c.index)
			return none
		})
		if len(group) == 0 {
			return // The epoch is over.
		}
		stop := f.reportStall(c.index, group[0].Seq)
		outputs, cpu, err := f.writeGroup(c, group)
		stop()
		if err == nil && group[len(group)-1].Header.Flags&abi.EndOfInput != 0 {
			open = false
			err = c.sink.Close()
		}
		if err != nil {
			f.fail(c.index, err)
			return
		}
		f.update(func() gate.Effects { return f.gate.Done(outputs...) })
		account.Spend(f.ctx, cpu)
	}
}

func (f *flow) writeGroup(c *component, group []*message.Batch) (outputs []*message.Batch, cpu time.Duration, err error) {
	written, began := false, time.Now()
	visits := make([]message.Visit, len(group))
	for i, b := range group {
		visit := message.Visit{Step: c.index, Host: f.worker.Links.Self(), In: int(b.Header.Count)}
		written = written || visit.In > 0
		visit.CPU = profiler.Process.Measure(func() { err = f.write(c, b, &visit, written && i == len(group)-1) })
		if err != nil {
			return nil, 0, err
		}
		visits[i] = visit
		cpu += visit.CPU
	}
	took := time.Since(began)
	for i, b := range group {
		visits[i].Write = took
		out := *b
		out.Records = nil
		out.Buffer = nil
		out.Table = nil
		out.Trail = b.Trail.With(visits[i])
		outputs = append(outputs, &out)
	}
	return outputs, cpu, nil
}

func (f *flow) write(c *component, b *message.Batch, visit *message.Visit, flush bool) (err error) {
	visit.Out = visit.In
	f.show(b)
	if tracer, traces := c.sink.(connector.Tracer); traces {
		tracer.Trace(b.Table)
	}
	for rest := b.Records; len(rest) > 0; {
		var records abi.Records
		records, rest = cutWrite(rest)
		refused, err := c.sink.Write(f.ctx, records)
		if err != nil {
			return err
		}
		for _, r := range refused {
			visit.Rejected = append(visit.Rejected, message.Rejected{Origin: r.Origin, Bytes: r.Bytes, Reason: r.Reason})
		}
		visit.Out -= len(refused)
	}
	b.Buffer.Release()
	if flush {
		err = c.sink.Flush(f.ctx)
	}
	if ender, ends := c.sink.(connector.Ender); err == nil && ends && b.Header.Flags&abi.EndOfInput != 0 {
		err = ender.End(f.ctx, b.Header.Flags&abi.Stopped != 0)
	}
	if err == nil && b.Handling&message.Sync != 0 {
		visit.Mark, err = c.sink.Sync(f.ctx)
	}
	return err
}

// writeBytes is about the most that a sink is given at once, since it may make a copy.
const writeBytes = 4 << 20

func cutWrite(records abi.Records) (head, rest abi.Records) {
	if len(records) <= writeBytes {
		return records, nil
	}
	for rest = records; len(records)-len(rest) < writeBytes; {
		_, _, rest = rest.Next()
	}
	return records[:len(records)-len(rest)], rest
}
