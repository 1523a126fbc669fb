package ingress

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/sdk/abi"
)

// cutAll makes the batches that are due and that the window has room for.
func (in *Ingress) cutAll(now time.Time) {
	shedding := in.shedder != nil && in.shed(now)
	for !shedding && in.mayCut() && !in.intake.empty() {
		if !in.windowOpen(now) {
			in.window.closedAt = now
			break
		}
		q := in.dueQueue(now)
		if q == nil {
			break
		}
		in.launch(now, in.cut(now, q.take(in.batchLimit()), 1))
	}
	if !in.mayCut() {
		return
	}
	ended := in.sources.ended() && in.intake.empty()
	idle := in.stateful && len(in.window.flights) == 0 && now.Sub(in.intake.lastCut) >= idleInterval
	switch {
	case ended && in.intake.fault != nil:
		if len(in.window.flights) == 0 {
			in.fail(in.intake.fault)
		}
	case ended && !in.saver.busy, !ended && (idle || in.checkpointDue(now)):
		in.launch(now, in.cut(now, nil, 1))
	}
}

// mayCut is false while earlier batches wait to be sent, and after the last batch of an epoch.
func (in *Ingress) mayCut() bool {
	full := in.window.retainedBytes >= retainedBytes && in.saver.busy
	return !in.exit && !in.closing && !full && in.window.unsent == 0 && len(in.router.routes) > 0
}

// dueQueue returns the queue to cut from now. If live records should linger it sets the alarm.
func (in *Ingress) dueQueue(now time.Time) *queue {
	if q := &in.intake.live; len(q.pieces) > 0 {
		wait := in.intake.lastCut.Add(in.linger()).Sub(now)
		if wait <= 0 || q.count >= in.batchLimit() || q.bytes >= connector.ChunkBytes {
			return q
		}
		in.alarm.Reset(wait)
	}
	if q := &in.intake.bulk; len(q.pieces) > 0 {
		return q
	}
	return nil
}

// linger is the least time between batches that are not full. A lone record
// therefore leaves at once, and batches grow when hops are dear or queues long.
func (in *Ingress) linger() time.Duration {
	linger := min(maxLinger, max(minLinger, in.window.latency/8, in.hopLinger(), in.headerInterval()))
	if linger = cmp.Or(in.Linger, linger); in.shedder != nil {
		linger = min(linger, in.shedder.controller.Target()/10)
	}
	return linger
}

// hopLinger keeps hops to their budget, which is larger while the flow is light and its host has CPU to spare.
func (in *Ingress) hopLinger() time.Duration {
	thrifty, cores := in.hopInterval(hopBudget), in.Pool.Cores()
	if thrifty > promptLinger && in.intake.rate.rate(time.Now())*in.ledger.costs.perRecord < hopBudget*cores && in.Pool.Usage().Load < cores/2 {
		return max(promptLinger, in.hopInterval(idleHopBudget))
	}
	return thrifty
}

// hopInterval is the time between batches at which their hops take a given part of a host's CPU.
func (in *Ingress) hopInterval(budget float64) time.Duration {
	return time.Duration(2 * in.router.hops * float64(profiler.Process.HopCost().Of(0)) / (budget * in.Pool.Cores()))
}

// headerInterval is the time between batches at which their headers take headerBudget of the narrowest link.
func (in *Ingress) headerInterval() time.Duration {
	return time.Duration(min(1, in.router.hops*headerBytes/(headerBudget*in.router.narrowest)) * float64(time.Second))
}

// batchLimit is the records that make batchWork, or more on a route of many hops. It is 1 until something is measured.
func (in *Ingress) batchLimit() int {
	limit := 1
	if cost := in.ledger.costs.perRecord; cost > 0 {
		work := max(batchWork.Seconds(), in.hopInterval(hopBudget).Seconds()*in.Pool.Cores())
		limit = int(max(1, min(liveRead, work/cost)))
	}
	if in.MaxBatch > 0 {
		return min(limit, in.MaxBatch)
	}
	return limit
}

// cut makes the next batch from pieces, each of whose records stands for weight arrivals.
func (in *Ingress) cut(now time.Time, pieces []piece, weight float64) *flight {
	f := &flight{seq: in.window.next(), keep: in.router.keep, limited: limited{alone: in.alone(now)}}
	f.fill(pieces)
	f.header.Clock, f.header.Seed = in.clockAt(now), rand.Uint64()
	f.header.Weight, f.header.Sample = weight, f.header.Count
	if in.shedder != nil {
		f.header.Flags |= abi.Sampled
	}
	if in.Feed.Finite {
		f.header.Flags |= abi.Finite
	}
	for _, p := range pieces {
		if p.mark != nil {
			in.intake.positions[p.source] = p.mark
		}
	}
	in.intake.lastCut = now
	in.saver.changed = in.saver.changed || f.Read+f.Lost > 0 || slices.ContainsFunc(pieces, func(p piece) bool { return p.mark != nil })
	profiler.Process.Cut()

	ended := pieces == nil && in.sources.ended() && in.intake.empty()
	if ended || in.checkpointDue(now) {
		in.mark(f, ended)
	}
	return f
}

// clockAt returns the next batch's clock, which stands still rather than follow the machine's backwards.
func (in *Ingress) clockAt(now time.Time) int64 {
	in.window.clock = max(now.UnixNano(), in.window.clock)
	if ahead := time.Duration(in.window.clock - now.UnixNano()); ahead > clockSlack && in.stateful {
		in.ledger.warnOnce(in.Log, "clock", "the clock of the source's host was set back by %v; windows by arrival time stay open until it catches up",
			ahead.Round(time.Second))
	}
	return in.window.clock
}

// mark makes f a checkpoint.
func (in *Ingress) mark(f *flight, ended bool) {
	f.positions, in.saver.busy, in.saver.changed = slices.Clone(in.intake.positions), true, false
	f.last = ended || in.handover
	in.closing = f.last
	if in.Checkpoint != "" || in.handover {
		f.marks = message.Sync
	}
	if ended && !in.suspending {
		f.header.Flags |= abi.EndOfInput
		if in.sources.cutShort {
			f.header.Flags |= abi.Stopped
		}
	} else if in.Checkpoint != "" || in.handover {
		f.marks |= message.Snapshot
	}
}
