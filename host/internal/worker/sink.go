package worker

import (
	"time"

	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/host/internal/wire"
	"github.com/weir/weir/sdk/abi"
)

// groupBytes bounds the batches that share one flush.
const groupBytes = 4 << 20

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
		group := f.takeGroup(c)
		outputs, cpu, err := f.writeGroup(c, group)
		if err == nil && len(group) > 0 && group[len(group)-1].Header.Flags&abi.EndOfInput != 0 {
			open, err = false, c.sink.Close()
		}
		if err != nil {
			f.fail(c.index, err)
			return
		}
		f.update(func() []*wire.Batch {
			for _, out := range outputs {
				f.done(c, out)
			}
			c.gate.busy = false
			return outputs
		})
		account.Spend(f.ctx, cpu)
	}
}

// takeGroup returns the batches that are next in order, up to one that asks for a mark.
func (f *flow) takeGroup(c *component) (group []*wire.Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	g, size := c.gate, 0
	for len(g.waiting) > 0 && g.waiting[0].Seq == g.next+uint64(len(group)) && size < groupBytes {
		b := g.waiting.take(0)
		group, size = append(group, b), size+b.Size()
		if b.Marks&wire.Sync != 0 {
			break
		}
	}
	f.queued -= size
	return group
}

func (f *flow) writeGroup(c *component, group []*wire.Batch) (outputs []*wire.Batch, cpu time.Duration, err error) {
	written := false
	for i, b := range group {
		visit := wire.Visit{Step: c.index, Host: f.worker.Links.Self(), In: int(b.Header.Count)}
		written = written || visit.In > 0
		visit.CPU = profiler.Process.Measure(func() { err = f.write(c, b, &visit, written && i == len(group)-1) })
		if err != nil {
			return nil, 0, err
		}
		out := *b
		out.Records, out.Buffer, out.Trail = nil, nil, b.Trail.With(visit)
		outputs, cpu = append(outputs, &out), cpu+visit.CPU
	}
	return outputs, cpu, nil
}

func (f *flow) write(c *component, b *wire.Batch, visit *wire.Visit, flush bool) (err error) {
	if visit.In > 0 {
		refused, err := c.sink.Write(f.ctx, b.Records)
		if err != nil {
			return err
		}
		for _, r := range refused {
			visit.Rejected = append(visit.Rejected, wire.Rejected{Origin: r.Origin, Bytes: r.Bytes, Reason: r.Reason})
		}
		visit.Out = visit.In - len(refused)
		b.Buffer.Release()
	}
	if flush {
		err = c.sink.Flush(f.ctx)
	}
	if err == nil && b.Marks&wire.Sync != 0 {
		visit.Saved, err = c.sink.Sync(f.ctx)
	}
	return err
}
