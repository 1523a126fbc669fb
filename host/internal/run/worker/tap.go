package worker

import (
	"context"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/tap"
	"github.com/weir/weir/sdk/abi"
)

// MethodTap takes a [tap.Request], and answers with a [tap.Taken].
const MethodTap = "flow.tap/1"

func (w *Worker) tap(_ context.Context, r tap.Request) (tap.Taken, error) { return w.taps.Take(r) }

// show offers to those who watch what a stage has made of a batch, or what a sink is given.
func (f *flow) show(b *message.Batch) { f.showSome(b.Seq, b.Step, int(b.Header.Count), b.Records) }

func (f *flow) showSome(seq uint64, step, count int, records abi.Records) {
	f.worker.taps.Offer(f.Deployment.Name, tap.Place{Generation: f.Deployment.Generation, Shard: f.Shard, Seq: seq, Step: step}, count, records)
}

// watched reports whether someone would take a stage's output, which a chain would hide.
func (f *flow) watched(c *component) bool { return f.worker.taps.Wanted(f.Deployment.Name, c.index) }
