package keying

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// Input returns a batch that was stamped on a host, as the stage's home takes it.
func (s Stamped) Input(b *message.Batch, host string) slots.Input {
	visit := message.Visit{Step: b.Step, Host: host, In: len(s.Rejected), Snapshot: b.Handling&message.Snapshot != 0}
	sandbox.Result{Rejected: s.Rejected, Logs: s.Logs}.Tell(&visit)
	return slots.Input{Batch: b, Keyed: s.Header, Records: s.Records, Visit: visit}
}

// Join makes one batch of a keyed stage's parts, and takes over their buffers. Its trail gains a visit for each holder.
// Those share the home's CPU, and the home's own has all that was set aside or logged.
func Join(o slots.Output) (out *message.Batch, hurry int64) {
	results, home, in := make([]sandbox.Result, len(o.Parts)), o.Visit, 0
	size := 0
	for i, part := range o.Parts {
		results[i] = sandbox.Result{Records: part.Records, Count: part.Visit.Out, Header: part.Header, Hurry: part.Hurry}
		results[i].Hear(part.Visit)
		in += part.Visit.In
		size += len(part.Records)
	}
	whole := results[0]
	whole.Buffer = o.Parts[0].Buffer
	if len(results) > 1 {
		whole = Merge(make(abi.Records, 0, size), results)
		for _, part := range o.Parts {
			part.Buffer.Release()
		}
	}
	whole.Hear(home)
	whole.Rejected = inOrder(whole.Rejected)
	home.Rejected = nil
	home.Logs = nil
	whole.Tell(&home)

	out = o.Batch.Made(whole.Records, whole.Count, whole.Header)
	out.Buffer = whole.Buffer
	bytes := len(whole.Records) - whole.Count*abi.RecordOverhead
	if !slices.ContainsFunc(o.Parts, func(part *message.Answer) bool { return part.Visit.Host == home.Host }) {
		home.CPU = 0
		out.Trail = out.Trail.With(home)
	}
	for _, part := range o.Parts {
		visit := message.Visit{Step: home.Step, Host: part.Visit.Host}
		if visit.Host == home.Host {
			visit = home
		}
		visit.In += part.Visit.In
		visit.Out = part.Visit.Out
		visit.OutBytes = bytes * visit.Out / max(1, whole.Count)
		visit.CPU = part.Visit.CPU + o.Visit.CPU*time.Duration(part.Visit.In+1)/time.Duration(in+len(o.Parts))
		out.Trail = out.Trail.With(visit)
	}
	return out, whole.Hurry
}
