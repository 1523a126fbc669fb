package flowtest

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/checkpoint/keylog"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// holder and home do for a keyed stage what package run/worker does, with the real inbox, core, log and join.
type holder struct {
	*worker
	step     int
	inbox    slots.Inbox
	instance instance
	tenure   uint64
	busy     bool
	// home is nil on other hosts.
	home *home
}

type home struct {
	*holder
	core    *slots.Home
	log     *keylog.Log
	stamper stamper
	// sealing is the batch that the next Seal follows, and loggedAt when the log has done all that it was asked.
	sealing  message.ID
	loggedAt time.Duration
	ticking  bool
	silence  [maxHosts]time.Duration
}

// openKeyed restores the stage if this is its home. A chunk of the simulated disk stands for all those of a log.
func (k *worker) openKeyed(step int, ingress string) error {
	h := &holder{worker: k, step: step, inbox: slots.Inbox{Life: k.Uint64() | 1}, instance: instance{revision: k.Deployment.Revision}}
	k.holders[step] = h
	if k.Homes[step] != k.name {
		return nil
	}
	var chunks chunk.List
	for _, name := range k.From.Steps[k.Deployment.Steps[step].ID].Snapshot {
		chunks = k.logs[name]
		k.note("keyed state was restored")
	}
	log, err := keylog.Open(new(scratch.Space), chunks, keyed.AllSlots, h.instance.load)
	if err != nil {
		return err
	}
	h.home = &home{holder: h, log: log, core: slots.NewHome(slots.Config{
		Flow: k.Deployment.Name, Epoch: k.Epoch, Step: step, Self: k.name, Ingress: ingress, Sizes: log.Sizes(), StepBytes: k.stepBytes,
		Memory: k.keyedMemory,
	})}
	head, err := log.Head()
	if head != nil {
		h.home.stamper.ordinal = valueOf(head)
	}
	return err
}

func (h *host) receiveOrder(from *host, o *message.Order) {
	k := h.working(o.Epoch)
	if k == nil || k.holders[o.Step] == nil {
		h.send(from.name, &message.Answer{Turn: o.Turn})
		return
	}
	if again := k.holders[o.Step].inbox.Accept(o); again != nil {
		h.note("an order was answered again")
		h.send(from.name, again)
	}
	k.holders[o.Step].run()
}

func (h *host) receiveAnswer(a *message.Answer) {
	if k := h.working(a.Epoch); k != nil && k.holders[a.Step].home != nil {
		home := k.holders[a.Step].home
		home.perform(home.core.Answered(h.clock(), a))
	}
}

func (h *holder) run() {
	if h.busy {
		return
	}
	o := h.inbox.Take()
	if o == nil {
		return
	}
	if o.Tenure != h.tenure {
		h.tenure = o.Tenure
		h.instance.drop(keyed.AllSlots)
	}
	a := &message.Answer{Header: o.Header, Visit: message.Visit{Step: h.step, Host: h.name}}
	a.Records, a.Buffer = buffer.New(pooled)
	switch o.Task {
	case message.Process:
		h.instance.process(o.Keyed, o.Header.Flags&abi.EndOfInput != 0, o.Records, a)
	case message.Export:
		h.instance.export(o.Keyed.Slots, o.Limit, a)
	case message.Load:
		if err := h.instance.load(o.Records); err != nil {
			h.failf("%v", err)
		}
	default:
		h.instance.drop(o.Keyed.Slots)
	}
	records, _ := o.Records.Count()
	a.Visit.CPU = 20*time.Microsecond + time.Duration(records)*h.recordCost
	h.busy = true
	h.work(a.Visit.CPU+h.upTo(a.Visit.CPU), func() {
		h.busy = false
		h.inbox.Done(o, a)
		h.send(h.Homes[h.step], a)
		h.run()
	})
}

// take gives the core the next batch, if it wants one.
func (h *home) take() {
	if !h.core.Wants() {
		return
	}
	b := h.gate.TakeKeyed(h.step)
	if b == nil {
		return
	}
	records, memory := buffer.New(pooled)
	for origin, record := range b.Records.All() {
		records = h.stamper.stamp(records, origin, valueOf(record))
	}
	b.Buffer.Release()
	if h.chance(h.tidying) {
		b.Handling |= message.Tidy
	}
	in := keying.Stamped{Records: records, Header: keyed.Header{Now: h.stamper.now()}}.Input(b, h.name)
	in.Buffer = memory
	if in.Visit.Snapshot {
		in.Head = binary.LittleEndian.AppendUint64(nil, h.stamper.ordinal)
		h.sealing = b.ID
	}
	h.perform(h.core.Take(h.clock(), in))
}

func (h *home) perform(effects slots.Effects) {
	for _, e := range effects.Send {
		if n, ok := e.Message.(*message.Notice); ok && n.Topic == message.Missing {
			h.note("a holder was missed")
		}
		h.send(e.To, e.Message)
	}
	for _, job := range effects.Jobs {
		after := h.sealing
		h.loggedAt = max(h.loggedAt, h.now) + h.upTo(h.logTime)
		h.work(h.loggedAt-h.now, func() { h.do(job, after) })
	}
	for _, output := range effects.Outputs {
		if len(output.Parts) > 1 {
			h.note("parts were joined")
		}
		if news := output.Visit.Keys; news != nil {
			for range news.Moved {
				h.note("slots were moved")
			}
		}
		out, _ := keying.Join(output)
		effects := h.gate.Done(out)
		effects.Keyed = nil
		h.apply(effects)
	}
	if !h.ticking && len(h.core.Remote()) > 0 {
		h.ticking = true
		h.work(100*ms, h.tick)
	}
	h.take()
}

func (h *home) tick() {
	h.ticking = false
	for i, other := range h.hosts {
		h.silence[i] += 100 * ms
		if h.reaches(other) {
			h.silence[i] = 0
		}
	}
	h.perform(h.core.Tick(h.clock(), func(name string) time.Duration { return h.silence[h.named(name).index] }))
}

func (h *home) do(job slots.Job, after message.ID) {
	if job.Task != slots.Seal {
		done, err := h.log.Do(job)
		if err != nil {
			h.failf("%v", err)
		}
		h.perform(h.core.Logged(h.clock(), done))
		return
	}
	chunks, err := h.log.Seal(job.Entries)
	if err != nil {
		h.failf("%v", err)
	}
	var names []byte
	for _, c := range chunks {
		name, _ := c.Name()
		names = append(names, name.ID[:]...)
	}
	name := saved.Chunk{ID: sha256.Sum256(names)}
	h.logs[name] = chunks
	h.snapshots[h.step] = snapshot{after: after, chunk: name}
}
