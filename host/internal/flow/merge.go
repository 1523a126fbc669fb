package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/status"
)

// Merge returns the status of an application from that of its shards, of which there is at least one.
func Merge(shards []Report) status.App {
	// What cannot be added up is taken from the shard that fares worst, or else one whose steps are known.
	shards = slices.Clone(shards)
	slices.SortStableFunc(shards, func(a, b Report) int {
		return prefer(a.App.Health.Worse(b.App.Health), b.App.Health.Worse(a.App.Health))
	})
	worst := shards[0].App
	slices.SortStableFunc(shards, func(a, b Report) int { return prefer(len(a.App.Sinks) > 0, len(b.App.Sinks) > 0) })
	app := shards[0].App
	app.Health = worst.Health
	app.Cause = worst.Cause
	app.Waiting = worst.Waiting
	app.Heard = worst.Heard
	app.Stages = slices.Clone(app.Stages)
	app.Sinks = slices.Clone(app.Sinks)
	var latency profiler.Histogram
	for i, shard := range shards {
		latency.Merge(shard.Latency)
		if i > 0 {
			addShard(&app, shard.App)
		}
	}
	app.Latency = latency.Summary()
	alike := slices.DeleteFunc(slices.Clone(shards), func(r Report) bool {
		return r.App.Revision != shards[0].App.Revision || len(r.App.Stages) != len(app.Stages)
	})
	for i := range app.Stages {
		app.Stages[i] = mergeStage(i, alike)
	}
	return app
}

func addShard(app *status.App, shard status.App) {
	app.Read += shard.Read
	app.Shed += shard.Shed
	app.Missed += shard.Missed
	app.Lost += shard.Lost
	app.Rejected += shard.Rejected
	app.Written += shard.Written
	app.Held += shard.Held
	app.Resent += shard.Resent
	app.Refused += shard.Refused
	app.Recoveries += shard.Recoveries
	app.Recent = status.Recent{
		Delivered: app.Recent.Delivered + shard.Recent.Delivered,
		Shed:      mean(app.Recent.Shed, app.Rate, shard.Recent.Shed, shard.Rate),
		Latency:   mean(app.Recent.Latency, app.Recent.Delivered, shard.Recent.Latency, shard.Recent.Delivered),
	}
	app.Rate += shard.Rate
	app.Offered += shard.Offered
	app.Backlog += shard.Backlog
	app.Lag = max(app.Lag, shard.Lag)
	addActivity(&app.Input.Activity, shard.Input.Activity)
	app.ShedAtSplits += shard.ShedAtSplits
	app.Checkpointed += shard.Checkpointed
	app.RecentRejected = slices.Concat(app.RecentRejected, shard.RecentRejected)
	app.Shedding = app.Shedding || shard.Shedding
	app.SheddingProtected = app.SheddingProtected || shard.SheddingProtected
	app.Paused = app.Paused && shard.Paused
	app.Copies = min(app.Copies, shard.Copies)
	app.Starting = app.Starting || shard.Starting
	app.Stopped = app.Stopped || shard.Stopped
	app.Revision = min(app.Revision, shard.Revision)
	app.Error = max(app.Error, shard.Error)
	app.Waiting = cmp.Or(app.Waiting, shard.Waiting)
	app.RejectedFile = max(app.RejectedFile, shard.RejectedFile)
	if shard.State == status.Failed || app.State == status.Done {
		app.State = shard.State
	}
	for i := range min(len(app.Sinks), len(shard.Sinks)) {
		app.Sinks[i].Written += shard.Sinks[i].Written
		addActivity(&app.Sinks[i].Activity, shard.Sinks[i].Activity)
	}
}

func addActivity(sum *status.Activity, part status.Activity) {
	sum.Rate += part.Rate
	sum.Load += part.Load
}

// mean weighs two values. With no weight it is the greater.
func mean(a, weightA, b, weightB float64) float64 {
	if weightA+weightB == 0 {
		return max(a, b)
	}
	return (a*weightA + b*weightB) / (weightA + weightB)
}

func mergeStage(index int, shards []Report) status.Stage {
	first := shards[0].App.Stages[index]
	stage := status.Stage{Service: first.Service, Parent: first.Parent, Home: first.Home, Keyed: first.Keyed, Hosts: map[string]int64{}, Shares: map[string]float64{}}
	stage.Window = first.Window
	stage.Bottleneck = first.Bottleneck
	var sums profiler.Sums
	for _, shard := range shards {
		part := shard.App.Stages[index]
		sums.Add(1, shard.Sums[index])
		stage.Rejected += part.Rejected
		stage.Late += part.Late
		addActivity(&stage.Activity, part.Activity)
		for _, host := range slices.Sorted(maps.Keys(part.Hosts)) {
			stage.Hosts[host] += part.Hosts[host]
		}
		for _, host := range slices.Sorted(maps.Keys(part.Shares)) {
			stage.Shares[host] += part.Shares[host] / float64(len(shards))
		}
	}
	cost := sums.Cost()
	stage.In = int64(sums.In)
	stage.Out = int64(sums.Out)
	stage.CPU = cost.CPU
	stage.CPUPerBatch = cost.CPUPerBatch
	stage.Selectivity = cost.Selectivity
	stage.Bytes = cost.Bytes
	return stage
}
