package worker

import (
	"cmp"
	"slices"

	"github.com/weir/weir/host/internal/wire"
)

// queueBytes bounds what one flow has waiting on one host, and separately what
// it keeps there. The ingress's window is smaller, so only stages that emit
// much more than they take come near it.
const queueBytes = 32 << 20

// queue holds batches in order of number, then step.
type queue []*wire.Batch

// put adds b. If its twin was waiting, b replaces it, since b has the newer route.
func (q *queue) put(b *wire.Batch) (twin *wire.Batch) {
	i, found := slices.BinarySearchFunc(*q, b, func(a, b *wire.Batch) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Step, b.Step))
	})
	if found {
		twin, (*q)[i] = (*q)[i], b
		return twin
	}
	*q = slices.Insert(*q, i, b)
	return nil
}

func (q *queue) take(i int) *wire.Batch {
	b := (*q)[i]
	*q = slices.Delete(*q, i, i+1)
	return b
}

// gate puts the batches of a stateful stage or a sink in order.
type gate struct {
	// next is the first batch not yet done.
	next    uint64
	waiting queue
	// busy says that batches were let through and are not yet done.
	busy bool
	// kept holds the outputs not known to be delivered, up to next.
	kept queue
}

func newGate(next uint64) *gate { return &gate{next: next} }

// accept queues a batch. It reports false if the host has no component for it.
func (f *flow) accept(b *wire.Batch) bool {
	select {
	case <-f.prepared:
	default:
		return false
	}
	if len(b.Route) != len(f.components) || f.components[b.Step] == nil {
		return false
	}
	if failed := f.failed.Load(); failed != nil {
		f.notify(*failed)
		return true
	}
	c := f.components[b.Step]
	f.update(func() []*wire.Batch {
		f.claim(b.Seq, b.Class, b.Route[b.Step].Weight)
		f.raiseLow(b.Low)
		if b.Seq < f.low {
			return nil
		}
		into := &f.ready
		if c.gate != nil {
			into = &c.gate.waiting
		}
		f.queued += b.Size()
		if twin := into.put(b); twin != nil {
			f.queued -= twin.Size()
		}
		return nil
	})
	return true
}

func (f *flow) progress(low uint64) {
	f.update(func() []*wire.Batch {
		f.raiseLow(low)
		return nil
	})
}

// update changes the queues under the lock, lets through what that allows, and
// then forwards the outputs: those that change returns, and answers to duplicates.
func (f *flow) update(change func() []*wire.Batch) {
	f.mu.Lock()
	if f.ctx.Err() != nil {
		f.mu.Unlock()
		return
	}
	outputs := change()
	for _, c := range f.components {
		if c != nil && c.gate != nil {
			outputs = f.openGate(c, outputs)
		}
	}
	refused := f.refuse()
	if f.runners < min(len(f.ready), f.worker.Pool.Slots()) {
		f.runners++
		f.running.Go(f.runStages)
	}
	f.mu.Unlock()

	for _, b := range refused {
		f.notify(wire.Notice{ID: b.ID, Topic: wire.Full})
	}
	for _, out := range outputs {
		f.forward(f.components[out.Step], out)
	}
}

// claim follows the weight of the highest batch.
func (f *flow) claim(seq uint64, class wire.Class, weight float64) {
	if seq < f.claimed || !(weight > 0) {
		return
	}
	if f.claimed = seq; weight != f.weight || class != f.class {
		f.class, f.weight = class, weight
		f.account.Claim(int(class), weight)
	}
}

func (f *flow) raiseLow(low uint64) {
	if low <= f.low {
		return
	}
	f.low = low
	for len(f.ready) > 0 && f.ready[0].Seq < low {
		f.queued -= f.ready.take(0).Size()
	}
	for _, c := range f.components {
		for c != nil && c.gate != nil && len(c.gate.kept) > 0 && c.gate.kept[0].Seq < low {
			f.kept -= c.gate.kept.take(0).Size()
		}
	}
}

// openGate answers duplicates with the kept output on their own route, and lets the next batch through.
func (f *flow) openGate(c *component, outputs []*wire.Batch) []*wire.Batch {
	g := c.gate
	for len(g.waiting) > 0 && g.waiting[0].Seq < g.next {
		duplicate := g.waiting.take(0)
		f.queued -= duplicate.Size()
		if back := g.next - duplicate.Seq; back <= uint64(len(g.kept)) {
			again := *g.kept[len(g.kept)-int(back)]
			again.Route, again.Low = duplicate.Route, f.low
			outputs = append(outputs, &again)
		}
	}
	if g.busy || len(g.waiting) == 0 || g.waiting[0].Seq != g.next || f.kept > queueBytes && g.next > f.low {
		return outputs
	}
	g.busy = true
	if c.sink != nil {
		c.wake <- struct{}{}
	} else {
		f.ready.put(g.waiting.take(0))
	}
	return outputs
}

// done records that an ordered step has turned its next batch into out.
func (f *flow) done(c *component, out *wire.Batch) {
	c.gate.next++
	c.gate.kept = append(c.gate.kept, out)
	f.kept += out.Size()
}

// refuse gives up the highest-numbered batches until the rest fit, but never the lowest outstanding.
func (f *flow) refuse() (refused []*wire.Batch) {
	for f.queued > queueBytes {
		var from *queue
		highest := f.low
		consider := func(q *queue) {
			if len(*q) > 0 && (*q)[len(*q)-1].Seq > highest {
				from, highest = q, (*q)[len(*q)-1].Seq
			}
		}
		for _, c := range f.components {
			if c != nil && c.gate != nil {
				consider(&c.gate.waiting)
			}
		}
		if consider(&f.ready); from == nil {
			break
		}
		b := from.take(len(*from) - 1)
		if g := f.components[b.Step].gate; g != nil && from == &f.ready {
			g.busy = false
		}
		f.queued -= b.Size()
		refused = append(refused, b)
	}
	return refused
}
