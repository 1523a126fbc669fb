package ingress

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/link"
)

// run performs the effects in order, until the last.
func (in *Ingress) run() {
	defer in.release()
	var effects []flow.Effect
	for {
		rang := false
		select {
		case <-in.wake:
		case <-in.alarm.C:
			rang = true
		}
		effects = in.takePending(effects, rang)
		for _, effect := range effects {
			if _, last := effect.(flow.Exit); last {
				return
			}
			in.perform(effect)
		}
	}
}

// takePending swaps the queue of effects for one that is done with.
func (in *Ingress) takePending(spent []flow.Effect, rang bool) []flow.Effect {
	clear(spent)
	in.mu.Lock()
	defer in.mu.Unlock()
	if rang {
		in.deadline = time.Time{}
		in.stepLocked(flow.Tick{})
	}
	effects := in.pending
	in.pending = spent[:0]
	return effects
}

func (in *Ingress) release() {
	in.cancel()
	in.tasks.Wait()
	in.closeSources()
	in.rejects.close()
	close(in.done)
}

func (in *Ingress) perform(effect flow.Effect) {
	switch e := effect.(type) {
	case flow.Read:
		in.readers[e.Input].asked <- e
	case flow.StopReading:
		for _, r := range in.readers {
			if e.Resumes {
				connector.Suspend(r.Source)
			} else {
				r.Stop()
			}
		}
	case flow.Reopen:
		in.answer(func() flow.Event { return in.reopen(e) })
	case flow.Send:
		in.send(e)
	case flow.Survey:
		in.survey(e.Busy)
	case flow.Prepare:
		in.answer(func() flow.Event { return in.prepare(e) })
	case flow.Rehearse:
		in.answer(func() flow.Event { return in.rehearse(e) })
	case flow.Warm:
		in.tasks.Go(func() { in.warm(e) })
	case flow.TakeBack:
		in.rejects.interrupt()
		in.rejects.queue(in.ctx, e.Epoch, in.step, func(ctx context.Context) error { return in.takeBack(ctx, e) })
	case flow.SetAside:
		in.rejects.queue(in.ctx, e.Epoch, in.step, func(ctx context.Context) error { return in.setAside(ctx, e.Rejections) })
	case flow.Gather:
		ctx, cancel := context.WithCancel(in.ctx)
		in.cancelGather = cancel
		in.answer(func() flow.Event {
			defer cancel()
			return in.gather(ctx, e)
		})
	case flow.CancelGather:
		in.cancelGather()
	case flow.Store:
		in.answer(func() flow.Event { return in.write(e) })
	case flow.Copy:
		in.answer(func() flow.Event { return in.copy(e) })
	case flow.Appoint:
		in.answer(func() flow.Event { return in.appoint(e) })
	case flow.Commit:
		readers := in.readers
		in.answer(func() flow.Event { return in.commit(readers, e) })
	case flow.Log:
		if e.Service != "" {
			in.Log.Operator(e.Level, e.Service, e.Text)
		} else {
			in.Log.Printf(e.Level, "%s", e.Text)
		}
	}
}

func (in *Ingress) send(e flow.Send) {
	batch, isBatch := e.Message.(*message.Batch)
	if !isBatch {
		in.Links.Tell(e.To, e.Message)
		return
	}
	id := batch.ID
	if id.Seq >= in.cut {
		in.cut = id.Seq + 1
		profiler.Process.Cut()
	}
	switch err := in.Links.Send(e.To, batch); {
	case errors.Is(err, link.ErrFull):
		in.Post(in.Links.Self(), &message.Notice{ID: id, Topic: message.Full})
	case err != nil:
		in.step(flow.Failed{Err: err})
	}
}
