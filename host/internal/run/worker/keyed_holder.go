package worker

import (
	"math/rand/v2"
	"time"

	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/sandbox"
)

// holder carries out the orders of a keyed stage's home, on one goroutine.
type holder struct {
	*flow
	stage *component
	bell  bell
	// inbox is under the flow's lock.
	inbox slots.Inbox
	// operator has the state of one tenure, if it is used. It is nil while the host has none.
	operator *sandbox.Operator
	tenure   uint64
	used     bool
}

// openKeyed starts a keyed stage on a host that may come to hold slots, and gives its home all of them,
// with the memory of all the hosts that have had some.
func (f *flow) openKeyed(c *component, old *flow) error {
	step := c.step
	step.Memory = stage.Memory(step) * int64(max(1, f.Saved[c.index].Holders))
	operator, err := stage.Start(f.ctx, step, f.Deployment.Secret, c.loaded(), nil, f.worker.Scratch)
	if err != nil {
		return err
	}
	atHome := f.Homes[c.index] == f.worker.Links.Self()
	c.holder = &holder{flow: f, stage: c, bell: newBell(), inbox: slots.Inbox{Life: rand.Uint64() | 1}, operator: operator, used: atHome}
	if !atHome {
		return nil
	}
	chunks, err := f.restore(c, old)
	if err != nil {
		return passing{err}
	}
	defer chunks.Release()
	return f.openHome(c, operator, chunks)
}

// Order takes an order from a keyed stage's home.
func (w *Worker) Order(from string, o *message.Order) {
	f, c := w.keyedStage(o.Turn)
	if c == nil {
		w.Links.Tell(from, &message.Answer{Turn: o.Turn})
		return
	}
	if failed := f.failed.Load(); failed != nil {
		f.notify(*failed)
		return
	}
	f.mu.Lock()
	if o.Task == message.Process {
		f.followShare(o.Seq, o.Class, o.Hop.CPUShare)
	}
	again := c.holder.inbox.Accept(o)
	f.mu.Unlock()
	c.holder.bell.ring()
	if again != nil {
		w.Links.Tell(from, again)
	}
}

func (h *holder) run() {
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-h.bell:
		}
		if err := h.runOrders(); err != nil {
			h.fail(h.stage.index, err)
			return
		}
	}
}

// runOrders keeps its place in the CPU queue between orders, as runStages does.
func (h *holder) runOrders() (err error) {
	o := h.take()
	if o == nil {
		return nil
	}
	h.account.Acquire(h.ctx)
	var unpaid time.Duration
	defer func() { h.account.Release(unpaid) }()
	for ; o != nil; o = h.take() {
		if unpaid > 0 {
			h.account.Yield(h.ctx, unpaid)
		}
		var a *message.Answer
		if a, unpaid, err = h.carryOut(o); err != nil {
			return err
		}
		h.mu.Lock()
		h.inbox.Done(o, a)
		h.mu.Unlock()
		h.worker.Links.Tell(h.Homes[o.Step], a)
	}
	return nil
}

func (h *holder) take() *message.Order {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.inbox.Take()
}

func (h *holder) carryOut(o *message.Order) (a *message.Answer, unpaid time.Duration, err error) {
	if o.Tenure != h.tenure && h.used {
		h.close()
	}
	h.tenure = o.Tenure
	if o.Task == message.Leave {
		return &message.Answer{}, 0, nil
	}
	h.used = true
	if h.operator == nil {
		if h.operator, err = stage.Start(h.ctx, h.stage.step, h.Deployment.Secret, h.stage.loaded(), nil, h.worker.Scratch); err != nil {
			return nil, 0, err
		}
	}
	if o.Task == message.Process {
		return h.process(o)
	}
	a = &message.Answer{}
	var paid time.Duration
	a.Visit.CPU = profiler.Process.Measure(func() {
		err = h.handleState(o, a, func(cpu time.Duration) {
			h.account.Yield(h.ctx, cpu)
			paid += cpu
		})
	})
	return a, max(1, a.Visit.CPU-paid), err
}

func (h *holder) process(o *message.Order) (*message.Answer, time.Duration, error) {
	c := h.stage
	result, memory, unpaid, err := h.call(c, h.operator, o.Seq, sandbox.Input{Header: o.Header, Keyed: o.Keyed, Records: o.Records, Table: o.Table, Proven: o.Hop.Proven})
	if err != nil {
		return nil, unpaid, err
	}
	visit := h.visitOf(c.index, result)
	h.worker.Costs.Add(c.use, visit, len(o.Records))
	h.mu.Lock()
	c.outBytes = len(result.Records)
	h.mu.Unlock()
	return &message.Answer{Header: result.Header, Hurry: result.Hurry, Visit: visit, Records: result.Records, Buffer: memory}, unpaid, nil
}

func (h *holder) handleState(o *message.Order, a *message.Answer, yield func(time.Duration)) error {
	if o.Task == message.Load {
		return h.operator.Load(h.ctx, o.Records, yield)
	}
	for slot := range o.Keyed.Slots.All() {
		if o.Task == message.Drop {
			if err := h.operator.Drop(h.ctx, slot, yield); err != nil {
				return err
			}
			continue
		}
		saved, err := h.operator.Changes(h.ctx, slot, o.Limit-len(a.Records), a.Records, yield)
		if err != nil {
			return err
		}
		a.Records = saved.Entries
		if saved.More {
			a.More = true
			break
		}
	}
	a.Visit.Out, _ = a.Records.Count()
	return nil
}

func (h *holder) close() {
	if h.operator != nil {
		h.operator.Close()
		h.operator = nil
	}
}
