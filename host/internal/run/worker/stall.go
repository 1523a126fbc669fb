package worker

import (
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
)

// A step that has been busy for stalledAfter says so, and again every stalledEvery, so that other branches may run ahead.
const stalledAfter, stalledEvery = 100 * time.Millisecond, time.Second

// reportStall tells the ingress if a step takes long over a batch, until the result is called.
func (f *flow) reportStall(step int, seq uint64) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(stalledAfter, func() {
		for before := f.components[step].progress(); ; {
			topic, progress := message.Stalled, f.components[step].progress()
			if progress > before {
				topic = message.Crawling
			}
			before = progress
			f.tellBusy(topic, step, seq)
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

func (c *component) progress() int64 {
	if sink, tells := c.sink.(connector.Progresser); tells {
		return sink.Progress()
	}
	return 0
}

func (f *flow) tellStall(step int, seq uint64) { f.tellBusy(message.Stalled, step, seq) }

func (f *flow) tellBusy(topic message.Topic, step int, seq uint64) {
	n := message.Notice{ID: message.ID{Seq: seq}, Topic: topic, Step: step}
	if fault := f.components[step].fault.Load(); fault != nil {
		n.Text = *fault
	}
	f.notify(n)
}
