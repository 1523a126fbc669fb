package flow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/control/profiler"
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
func (f *Flow) Report(now time.Time) Report {
	t, arrived := f.ledger.totals, f.intake.arrived
	r := Report{Flow: f.name, Generation: f.app.Generation, App: status.App{
		Name: f.app.Name, State: status.Running, Ingress: f.app.Ingresses, Revision: f.app.Revision,
		Read: arrived.Read, Shed: arrived.Shed, Missed: arrived.Missed, Lost: arrived.Lost,
		Rejected: t.Rejected, Written: t.Written, ShedAtSplits: t.ShedAtSplits, Held: int64(f.intake.count() + f.window.records),
		Resent: f.window.resent, Refused: f.window.refusals, Recoveries: f.epoch.recoveries,
		RecentRejected: slices.Clone(f.rejects.recent), Checkpointed: f.saver.told, Stages: []status.Stage{},
	}}
	r.Latency.Merge(profiler.Histogram(t.Latency))
	r.App.Owner = f.app.Owner
	r.App.Paused = f.paused.Is
	f.reportCopies(&r.App)
	if t.Rejected > 0 {
		r.App.RejectedFile = f.rejects.mark.Path
	}
	switch f.phase {
	case failed:
		r.App.State = status.Failed
		r.App.Error = f.failure.Error()
	case done:
		r.App.State = status.Done
		r.App.Progress = 1
		r.App.Stopped = f.saver.last.Stopped
	default:
		r.App.Waiting = cmp.Or(f.waiting, f.saver.obstacle, f.stopWaitsFor(now))
		r.App.Offered = f.Rate(now)
		r.App.Progress = f.intake.progress()
		r.App.Starting = !f.phase.sending() && f.phase != finishing || f.pause == reopening
		r.App.Shedding = f.shedder != nil && f.shedder.active
		r.App.SheddingProtected = r.App.Shedding && f.shedder.crowded
	}
	if f.app.Shed != nil {
		r.App.Target = f.app.Shed.Latency.Seconds()
	}
	// With a checkpoint that could not be read, nothing is known of the steps.
	if f.saver.last.Generation != 0 {
		f.reportSteps(now, &r)
	}
	f.reportHealth(now, &r.App)
	return r
}

func (f *Flow) reportSteps(now time.Time, r *Report) {
	shares, stageOf := shares(f.Routes(), len(f.app.Steps)), map[int]int{planner.Ingress: -1}
	for i, step := range f.app.Steps {
		total := f.ledger.steps[i]
		if step.Sink != nil {
			sink := status.Sink{To: step.Sink.String(), Host: f.Self, Parent: stageOf[step.Parent], Written: int64(total.Out)}
			if f.epoch.crew != nil {
				sink.Host = f.epoch.crew.homes[i]
			} else if len(step.Hosts) > 0 {
				sink.Host = cmp.Or(f.saver.last.Steps[step.ID].Home, step.Hosts[0])
			}
			r.App.Sinks = append(r.App.Sinks, sink)
			continue
		}
		stage := status.Stage{
			Service: step.Service, Parent: stageOf[step.Parent], Rejected: total.Rejected, Late: total.Late,
			Hosts: maps.Clone(total.Hosts), Shares: shares[i],
		}
		if f.epoch.crew != nil {
			stage.Home = f.epoch.crew.homes[i]
		}
		f.reportKeys(now, i, &stage)
		stageOf[i] = len(r.App.Stages)
		r.App.Stages = append(r.App.Stages, stage)
		r.Sums = append(r.Sums, profiler.Sums(total.Work))
	}
}
