package worker

import (
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

// A step that has been busy for stalledAfter says so, and again every stalledEvery, so that other branches may run ahead.
const stalledAfter, stalledEvery = 100 * time.Millisecond, time.Second

// reportStall tells the ingress if a step takes long over a batch, until the result is called.
func (f *flow) reportStall(step int, seq uint64) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(stalledAfter, func() {
		for {
			f.tellStall(step, seq)
			select {
			case <-stopped:
				return
			case <-f.ctx.Done():
				return
			case <-time.After(stalledEvery):
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

func (f *flow) tellStall(step int, seq uint64) {
	n := message.Notice{ID: message.ID{Seq: seq}, Topic: message.Stalled, Step: step}
	if fault := f.components[step].fault.Load(); fault != nil {
		n.Text = *fault
	}
	f.notify(n)
}
