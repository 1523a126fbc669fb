package flow

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/status"
)

// Unstarted is the report of a shard whose host answers, but has yet to start it.
func Unstarted(d *deployment.Deployment, shard int) Report {
	return Report{Flow: d.Flow(shard), Generation: d.Generation, App: status.App{
		Name: d.Name, State: status.Running, Health: status.Healthy, Starting: true, Paused: d.Paused, Ingress: d.Ingresses, Stages: []status.Stage{},
	}}
}

// Unheard is the report of a shard whose host does not answer. last is what that said when it was heard, or zero if it never was.
func Unheard(d *deployment.Deployment, shard int, last Report, heard time.Time) Report {
	if heard.IsZero() {
		last = Unstarted(d, shard)
		last.App.Revision = d.Revision
	}
	app := &last.App
	app.Heard = heard
	app.Starting = false
	if ending, ended := d.EndingOf(shard); ended && app.State == status.Running {
		*app = endedAs(ending, Unstarted(d, shard).App)
		last.Sums = nil
	}
	if app.State != status.Running {
		return last
	}
	app.Health = status.Unknown
	app.Cause = fmt.Sprintf("its ingress, %s, does not answer", d.Ingresses[shard])
	app.Waiting = d.Ingresses[shard] + ", which has its source"
	app.Shedding = false
	app.Rate = 0
	app.Offered = 0
	app.Lag = 0
	app.Recent = status.Recent{}
	app.Input.Activity = status.Activity{}
	app.Stages = append([]status.Stage{}, app.Stages...)
	for i := range app.Stages {
		app.Stages[i].Activity = status.Activity{}
		app.Stages[i].Window = nil
	}
	app.Sinks = append([]status.Sink(nil), app.Sinks...)
	for i := range app.Sinks {
		app.Sinks[i].Activity = status.Activity{}
	}
	return last
}

func endedAs(e deployment.Ending, app status.App) status.App {
	ended := status.App{
		Name: app.Name, Ingress: app.Ingress, Stages: app.Stages, Revision: e.Revision, Heard: e.Time,
		State: status.Done, Health: status.Healthy, Progress: 1, Stopped: e.Stopped,
		Read: e.Read, Written: e.Written, Shed: e.Shed, Rejected: e.Rejected, Missed: e.Missed, Lost: e.Lost,
	}
	if e.Error != "" {
		ended.State = status.Failed
		ended.Health = status.Broken
		ended.Progress = 0
		ended.Error = e.Error
		ended.Cause, _, _ = strings.Cut(e.Error, "\n")
	}
	return ended
}
