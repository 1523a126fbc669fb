package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
)

func (s *Server) ownStatus(context.Context, None) (hostReport, error) {
	usage, hop := s.Pool.Usage(), profiler.Process.HopCost()
	r := hostReport{Time: time.Now(), Plan: s.leader.Status(), Host: status.Host{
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
	if _, answered := answers[s.Node.Name()]; !answered { // This host is up, however busy.
		answers[s.Node.Name()], _ = s.ownStatus(ctx, None{})
	}
	leader := s.Node.Leader()
	report := status.Report{Version: status.Version, Apps: []status.App{}, Plan: answers[leader].Plan}
	for _, m := range catalog.Members(s.Node) {
		host := answers[m.Name].Host
		host.Name = m.Name
		host.Addr = m.Addr
		host.Leader = m.Name == leader
		host.Voter = m.Voter
		host.CPU = m.CPU
		host.Net = m.Net
		host.Services = m.Services
		report.Hosts = append(report.Hosts, host)
	}
	apps := s.Catalog.State().Apps
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.lastHeard, answers)
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		report.Apps = append(report.Apps, access.From(ctx).Visible(merge(apps[name], answers, s.lastHeard)))
	}
	return report, nil
}

// appStatus asks only the application's own hosts.
func (s *Server) appStatus(ctx context.Context, d *deployment.Deployment) status.App {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, _ := askAll(ctx, s, s.answeringIngresses(d), appStatus, d.Name)
	return merge(d, answers, answers)
}

// answeringIngresses leaves out those known to be down, which would only be waited for.
func (s *Server) answeringIngresses(d *deployment.Deployment) []string {
	return slices.DeleteFunc(catalog.Alive(s.Node), func(host string) bool { return !slices.Contains(d.Ingresses, host) })
}

func (s *Server) ownAppStatus(_ context.Context, app string) (r hostReport, _ error) {
	r.Time = time.Now()
	for _, flow := range s.Flows(app) {
		r.Flows = append(r.Flows, flow.Report())
	}
	return r, nil
}

// merge builds an application's status from the latest that its ingresses have said.
func merge(d *deployment.Deployment, fresh, latest map[string]hostReport) status.App {
	var shards []flow.Report
	for shard, host := range d.Ingresses {
		var report flow.Report
		var heard time.Time
		flows := latest[host].Flows
		if i := slices.IndexFunc(flows, func(f flow.Report) bool { return f.Flow == d.Flow(shard) && f.Generation == d.Generation }); i >= 0 {
			report = flows[i]
			heard = latest[host].Time
		}
		if _, answered := fresh[host]; !answered {
			shards = append(shards, flow.Unheard(d, shard, report, heard))
		} else if !heard.IsZero() {
			shards = append(shards, report)
		}
	}
	if len(shards) == 0 {
		shards = append(shards, flow.Unstarted(d, 0))
	}
	app := flow.Merge(shards)
	app.StateDir = d.Start.Folder
	app.Ingress = d.Ingresses
	app.Owner = d.Owner
	app.Paused = d.Paused
	return app
}

func (s *Server) logs(ctx context.Context, req LogsRequest) ([]status.LogLine, error) {
	d, err := s.app(ctx, req.App)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, _ := askAll(ctx, s, s.answeringIngresses(d), hostLogs, req)
	if len(answers) == 0 {
		return nil, fmt.Errorf("the log of %s is kept by its ingress, %s, which does not answer", d.Name, strings.Join(slices.Compact(slices.Clone(d.Ingresses)), ", "))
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
