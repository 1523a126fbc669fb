package worker

import (
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/checkpoint/keylog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// holderTick is how often a home looks at its holders on other hosts.
const holderTick = 100 * time.Millisecond

// home performs the effects of a slots.Home, on one goroutine. Another keeps the log.
type home struct {
	*flow
	stage   *component
	core    *slots.Home
	stamper *keying.Stamper
	// bell rings for a batch, an answer or a job that is done.
	bell    bell
	answers mailbox[*message.Answer]
	done    mailbox[slots.Done]

	log  *keylog.Log
	jobs mailbox[logJob]
	// sealing is the snapshot that the next Seal is for.
	sealing *snapshot
	// unbilled is CPU that is in no visit yet, and keyBytes what keying added to a record of the last batch.
	unbilled time.Duration
	keyBytes int
}

type logJob struct {
	slots.Job
	snapshot *snapshot
}

// openHome loads all the state of a checkpoint into an operator, whose module need not be the one that saved it.
func (f *flow) openHome(c *component, operator *sandbox.Operator, chunks chunk.List) error {
	log, err := keylog.Open(f.worker.Scratch, chunks, keyed.AllSlots, func(entries abi.Records) error { return operator.Load(f.ctx, entries, nil) })
	if err != nil {
		return err
	}
	h := &home{flow: f, stage: c, log: log, bell: newBell(), stamper: keying.NewStamper(c.step.Keyed, f.Deployment.Order != nil)}
	c.home = h
	h.answers.bell = h.bell
	h.done.bell = h.bell
	h.jobs.bell = newBell()
	h.core = slots.NewHome(slots.Config{
		Flow: f.Flow, Epoch: f.Epoch, Step: c.index, Self: f.worker.Links.Self(), Ingress: f.Ingress, Sizes: log.Sizes(), Memory: stage.Memory(c.step),
	})
	head, err := log.Head()
	if err != nil || head == nil {
		return err
	}
	return h.stamper.Restore(head)
}

// run takes no turns, so that holders on other hosts never wait for the guests on this one.
func (h *home) run() {
	var tick <-chan time.Time
	for {
		ticked := false
		select {
		case <-h.ctx.Done():
			return
		case <-h.bell:
		case <-tick:
			tick = nil
			ticked = true
		}
		cpu := profiler.Process.Measure(func() { h.step(time.Now(), ticked) })
		h.unbilled += cpu
		h.account.Spend(h.ctx, cpu)
		if tick == nil && len(h.core.Remote()) > 0 {
			tick = time.After(holderTick)
		}
	}
}

func (h *home) step(now time.Time, ticked bool) {
	for _, a := range h.answers.takeAll() {
		h.perform(h.core.Answered(now, a))
	}
	for _, done := range h.done.takeAll() {
		h.perform(h.core.Logged(now, done))
	}
	if ticked {
		h.perform(h.core.Tick(now, func(host string) time.Duration { return h.worker.Links.Watch(host, true).Silence }))
	}
	if !h.core.Wants() {
		return
	}
	h.mu.Lock()
	var b *message.Batch
	if h.ctx.Err() == nil {
		b = h.gate.TakeKeyed(h.stage.index)
	}
	h.mu.Unlock()
	if b != nil {
		h.perform(h.core.Take(now, h.stamp(b)))
		h.bell.ring() // There may be more.
	}
}

func (h *home) stamp(b *message.Batch) slots.Input {
	count := int(b.Header.Count)
	dst, memory := buffer.New(len(b.Records) + count*(h.keyBytes+2))
	stamped := h.stamper.Stamp(b.Header, b.Records, b.Table, dst)
	if count > 0 {
		h.keyBytes = max(0, len(stamped.Records)-len(b.Records)) / count
	}
	b.Buffer.Release()
	in := stamped.Input(b, h.worker.Links.Self())
	in.Buffer = memory
	if h.stage.snapshotsAfter(b) {
		in.Head = h.stamper.State()
		h.sealing = h.announceSnapshot(h.stage, b.Seq+1)
	}
	return in
}

func (h *home) perform(effects slots.Effects) {
	for _, e := range effects.Send {
		h.worker.Links.Tell(e.To, e.Message)
	}
	for _, job := range effects.Jobs {
		h.jobs.post(logJob{job, h.sealing})
	}
	for _, output := range effects.Outputs {
		h.core.Spent(h.unbilled, int(output.Batch.Header.Count))
		output.Visit.CPU = h.unbilled
		h.unbilled = 0
		out, hurry := keying.Join(output)
		h.stamper.Hurry(hurry)
		h.show(out)
		h.update(func() gate.Effects { return h.gate.Done(out) })
	}
}

// keepLog does the log's jobs, and pays for them.
func (h *home) keepLog() {
	var saving time.Duration
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-h.jobs.bell:
		}
		for _, job := range h.jobs.takeAll() {
			cpu, err := h.doAndPay(job)
			if job.Task != slots.Read {
				saving += cpu
			}
			if job.Task == slots.Seal {
				job.snapshot.CPU = job.CPU + saving
				job.snapshot.err = err
				close(job.snapshot.ready)
				saving = 0
			}
			if err != nil {
				h.fail(h.stage.index, fmt.Errorf("keeping its keyed state: %w", err))
				return
			}
		}
	}
}

// doAndPay works in turns, as a guest would. A read takes none, since it may wait for the disk, and so would every guest of the host.
func (h *home) doAndPay(job logJob) (cpu time.Duration, err error) {
	if job.Task == slots.Read {
		cpu = profiler.Process.Measure(func() { err = h.do(job) })
		h.account.Spend(h.ctx, cpu)
		return cpu, err
	}
	h.account.Acquire(h.ctx)
	cpu = profiler.Process.Measure(func() {
		paidAt := cpuclock.Thread()
		h.log.Pause = func() {
			h.account.Yield(h.ctx, cpuclock.Thread()-paidAt)
			paidAt = cpuclock.Thread()
		}
		err = h.do(job)
		h.account.Release(cpuclock.Thread() - paidAt)
	})
	return cpu, err
}

func (h *home) do(job logJob) error {
	if err := h.ctx.Err(); err != nil {
		return err
	}
	if job.Task != slots.Seal {
		done, err := h.log.Do(job.Job)
		if err == nil {
			h.done.post(done)
		}
		return err
	}
	chunks, err := h.log.Seal(job.Entries)
	if err != nil {
		return err
	}
	defer chunks.Release()
	return h.pack(job.snapshot, chunks)
}

// Answer takes an answer from a holder.
func (w *Worker) Answer(a *message.Answer) {
	if _, c := w.keyedStage(a.Turn); c != nil && c.home != nil {
		c.home.answers.post(a)
	}
}

// keyedStage returns the component that a turn is for, or nil.
func (w *Worker) keyedStage(turn message.Turn) (*flow, *component) {
	f := w.flow(turn.ID)
	if f == nil || !f.isPrepared() || turn.Step >= len(f.components) {
		return nil, nil
	}
	if c := f.components[turn.Step]; c != nil && c.holder != nil {
		return f, c
	}
	return nil, nil
}
