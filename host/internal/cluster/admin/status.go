package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
)

func (s *Server) ownStatus(context.Context, None) (hostReport, error) {
	usage, hop := s.Pool.Usage(), profiler.Process.HopCost()
	r := hostReport{Plan: s.leader.Status(), Host: status.Host{
		Alive: true, Draining: s.Links.Watch(s.Node.Name(), false).Draining,
		Available: usage.Available, Load: usage.Load, CPUSeconds: usage.Used.Seconds(),
		HopCPUPerByte: hop.PerByte, HopCPUPerMessage: hop.PerMessage,
	}}
	r.Host.Sent, r.Host.Received = s.Links.Traffic()
	for _, flow := range s.Flows("") {
		r.Flows = append(r.Flows, flow.Report())
	}
	return r, nil
}

func (s *Server) status(ctx context.Context, _ None) (status.Report, error) {
	answers := askAlive(ctx, s, hostStatus, None{})
	leader := s.Node.Leader()
	report := status.Report{Version: status.Version, Apps: []status.App{}, Plan: answers[leader].Plan}
	for _, m := range catalog.Members(s.Node) {
		host := answers[m.Name].Host
		host.Name, host.Addr, host.Leader, host.Voter = m.Name, m.Addr, m.Name == leader, m.Voter
		host.CPU, host.Net, host.Services = m.CPU, m.Net, m.Services
		report.Hosts = append(report.Hosts, host)
	}
	apps := s.Catalog.State().Apps
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.lastHeard, answers)
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		report.Apps = append(report.Apps, merge(apps[name], answers, s.lastHeard))
	}
	return report, nil
}

// appStatus asks only the application's own hosts.
func (s *Server) appStatus(ctx context.Context, d *deployment.Deployment) status.App {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, _ := askAll(ctx, s, d.Ingresses, appStatus, d.Name)
	return merge(d, answers, answers)
}

func (s *Server) ownAppStatus(_ context.Context, app string) (r hostReport, _ error) {
	for _, flow := range s.Flows(app) {
		r.Flows = append(r.Flows, flow.Report())
	}
	return r, nil
}

// merge builds an application's status from the latest that its ingresses have said.
func merge(d *deployment.Deployment, fresh, latest map[string]hostReport) status.App {
	var shards []flow.Report
	waiting := ""
	for shard, host := range d.Ingresses {
		flows := latest[host].Flows
		if i := slices.IndexFunc(flows, func(f flow.Report) bool { return f.Flow == d.Flow(shard) && f.Generation == d.Generation }); i >= 0 {
			shards = append(shards, flows[i])
		}
		if _, answered := fresh[host]; !answered {
			waiting = fmt.Sprintf("%s, which has its source", host)
		}
	}
	app := status.App{Name: d.Name, State: status.Running, Starting: true, Stages: []status.Stage{}}
	if len(shards) > 0 {
		app = flow.Merge(shards)
	}
	app.StateDir = d.Start.Folder
	if app.Ingress = d.Ingresses; waiting != "" && app.State == status.Running {
		app.Waiting, app.Rate = waiting, 0
	}
	return app
}

func (s *Server) logs(ctx context.Context, req LogsRequest) ([]status.LogLine, error) {
	d, err := s.app(ctx, req.App)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, err := askAll(ctx, s, d.Ingresses, hostLogs, req)
	if len(answers) == 0 {
		return nil, fmt.Errorf("the log is kept by the host of the source, which does not answer: %w", err)
	}
	lines := slices.Concat(slices.Collect(maps.Values(answers))...)
	slices.SortStableFunc(lines, func(a, b status.LogLine) int { return a.Time.Compare(b.Time) })
	return lines, nil
}

func (s *Server) ownLogs(_ context.Context, req LogsRequest) (lines []status.LogLine, _ error) {
	for _, flow := range s.Flows(req.App) {
		lines = append(lines, flow.Log.Since(req.After)...)
	}
	return lines, nil
}
