package ingress

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// Report is one flow's status, in a form that adds up over shards.
type Report struct {
	Flow       string `json:"flow"`
	Generation uint64 `json:"generation"`
	// App lacks what Merge works out from Latency and Sums.
	App     status.App         `json:"app"`
	Latency profiler.Histogram `json:"latency"`
	Sums    []profiler.Sums    `json:"sums"`
}

// Report returns the flow's status.
func (in *Ingress) Report() Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	t, arrived := in.ledger.totals.clone(), in.intake.arrived
	r := Report{Flow: in.flow, Generation: in.d.Generation, Latency: t.Latency, App: status.App{
		Name: in.d.Name, State: in.state, Ingress: in.d.Ingresses, Revision: in.d.Revision,
		Read: arrived.Read, Shed: arrived.Shed, Missed: arrived.Missed, Lost: arrived.Lost,
		Rejected: t.Rejected, Written: t.Written, ShedAtSplits: t.ShedAtSplits, Held: int64(in.held()),
		Resent: in.window.resent, Refused: in.window.refusals, Recoveries: in.recoveries, RecentRejected: slices.Clone(in.ledger.rejects.recent),
		Checkpointed: in.saver.last.Totals.Read, Stages: []status.Stage{},
	}}
	if t.Rejected > 0 {
		r.App.RejectedFile = in.ledger.rejects.path
	}
	switch in.state {
	case status.Running:
		r.App.Waiting = cmp.Or(in.waiting, in.saver.obstacle, in.stopWaitsFor(time.Now()))
		r.App.Rate, r.App.Progress = in.intake.rate.rate(time.Now()), in.sources.progress()
		r.App.Starting, r.App.Shedding = !in.flowing, in.shedder != nil && in.shedder.active
	case status.Failed:
		r.App.Error = in.failure.Error()
	case status.Done:
		r.App.Progress, r.App.Stopped = 1, in.saver.last.Stopped
	}
	if in.d.Shed != nil {
		r.App.Target = in.d.Shed.Latency.Seconds()
	}
	// With a checkpoint that could not be read, nothing is known of the steps.
	if in.saver.last.Generation != 0 {
		in.reportSteps(&r, t)
	}
	return r
}

func (in *Ingress) reportSteps(r *Report, t totals) {
	shares, stageOf := in.shares(), map[int]int{planner.Ingress: -1}
	for i, step := range in.d.Steps {
		total, home := t.Steps[in.keys[i]], ""
		if in.homes != nil {
			home = in.homes[i]
		}
		if step.Sink != nil {
			if home = in.Links.Self(); len(step.Hosts) > 0 {
				home = step.Hosts[0]
			}
			r.App.Sinks = append(r.App.Sinks, status.Sink{To: step.Sink.String(), Host: home, Parent: stageOf[step.Parent], Written: int64(total.Out)})
			continue
		}
		stageOf[i], r.Sums = len(r.App.Stages), append(r.Sums, total.Sums)
		r.App.Stages = append(r.App.Stages, status.Stage{
			Service: step.Service, Parent: stageOf[step.Parent], Rejected: total.Rejected, Late: total.Late,
			Hosts: total.Hosts, Shares: shares[i], Home: home,
		})
	}
}

// Merge returns the status of an application from that of its shards, of which there is at least one.
func Merge(shards []Report) status.App {
	app := shards[0].App
	app.Stages, app.Sinks = slices.Clone(app.Stages), slices.Clone(app.Sinks)
	var latency profiler.Histogram
	for i, shard := range shards {
		if latency.Merge(shard.Latency); i > 0 {
			addShard(&app, shard.App)
		}
	}
	app.Latency = latency.Summary()
	for i := range app.Stages {
		mergeStage(&app.Stages[i], i, slices.DeleteFunc(slices.Clone(shards), func(r Report) bool {
			return r.App.Revision != shards[0].App.Revision || len(r.App.Stages) != len(app.Stages)
		}))
	}
	return app
}

func addShard(app *status.App, shard status.App) {
	app.Read, app.Shed, app.Missed = app.Read+shard.Read, app.Shed+shard.Shed, app.Missed+shard.Missed
	app.Rejected, app.Written, app.Held = app.Rejected+shard.Rejected, app.Written+shard.Written, app.Held+shard.Held
	app.Resent, app.Recoveries, app.Rate = app.Resent+shard.Resent, app.Recoveries+shard.Recoveries, app.Rate+shard.Rate
	app.ShedAtSplits, app.RecentRejected = app.ShedAtSplits+shard.ShedAtSplits, slices.Concat(app.RecentRejected, shard.RecentRejected)
	app.Checkpointed, app.Refused = app.Checkpointed+shard.Checkpointed, app.Refused+shard.Refused
	app.Shedding, app.Starting, app.Revision = app.Shedding || shard.Shedding, app.Starting || shard.Starting, min(app.Revision, shard.Revision)
	app.Error, app.Waiting, app.RejectedFile = max(app.Error, shard.Error), max(app.Waiting, shard.Waiting), max(app.RejectedFile, shard.RejectedFile)
	app.Lost += shard.Lost
	app.Stopped = app.Stopped || shard.Stopped
	if shard.State == status.Failed || app.State == status.Done {
		app.State = shard.State
	}
	for i := range min(len(app.Sinks), len(shard.Sinks)) {
		app.Sinks[i].Written += shard.Sinks[i].Written
	}
}

func mergeStage(stage *status.Stage, index int, shards []Report) {
	var sums profiler.Sums
	stage.Rejected, stage.Late, stage.Hosts, stage.Shares = 0, 0, map[string]int64{}, map[string]float64{}
	for _, shard := range shards {
		part := shard.App.Stages[index]
		sums.Add(1, shard.Sums[index])
		stage.Rejected, stage.Late = stage.Rejected+part.Rejected, stage.Late+part.Late
		for host, records := range part.Hosts {
			stage.Hosts[host] += records
		}
		for host, share := range part.Shares {
			stage.Shares[host] += share / float64(len(shards))
		}
	}
	cost := sums.Cost()
	stage.In, stage.Out = int64(sums.In), int64(sums.Out)
	stage.CPU, stage.CPUPerBatch, stage.Selectivity, stage.Bytes = cost.CPU, cost.CPUPerBatch, cost.Selectivity, cost.Bytes
}
