package host

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
)

// OwnStatus is this host's part of the cluster's status: the host itself, the
// shards of applications that enter here and, on the leader, the plan. The parts
// of all hosts add up with nothing counted twice. It asks no other host.
func (h *Host) OwnStatus() status.Report { return h.ownReport((*supervisor.Flow).Report, nil) }

// OwnCounters is [Host.OwnStatus] for a metrics system. An application's counts start at 0 when its ingress
// starts here, and never fall. The leader, or with none every host, adds the shards whose host is down.
func (h *Host) OwnCounters() status.Report {
	unheard := map[string][]flow.Report{}
	if leader := h.Leader(); leader == "" || leader == h.Name() {
		alive := catalog.Alive(h.node)
		for name, d := range h.supervisor.Catalog.State().Apps {
			for shard, ingress := range d.Ingresses {
				if !slices.Contains(alive, ingress) {
					verdict := flow.Unheard(d, shard, flow.Report{}, time.Time{}).App
					app := status.App{Name: name, State: verdict.State, Health: verdict.Health, Cause: verdict.Cause, Waiting: verdict.Waiting}
					unheard[name] = append(unheard[name], flow.Report{App: app})
				}
			}
		}
	}
	return h.ownReport((*supervisor.Flow).Counters, unheard)
}

func (h *Host) ownReport(reportOf func(*supervisor.Flow) flow.Report, unheard map[string][]flow.Report) status.Report {
	usage := h.supervisor.Pool.Usage()
	self := status.Host{
		Name: h.Name(), Addr: h.Addr(), Alive: true, Leader: h.node.Leader() == h.Name(), Draining: h.links.Watch(h.Name(), false).Draining,
		CPU: h.config.CPU, Net: h.config.Net, Services: h.config.Services,
		Available: usage.Available, Load: usage.Load, CPUSeconds: usage.Used.Seconds(),
	}
	self.Sent, self.Received = h.links.Traffic()
	for _, member := range h.node.Members() {
		self.Voter = self.Voter || member.Name == self.Name && member.Voter
	}
	shards := map[string][]flow.Report{}
	maps.Copy(shards, unheard)
	for _, f := range h.supervisor.Flows("") {
		shard := reportOf(f)
		shards[shard.App.Name] = append(shards[shard.App.Name], shard)
	}
	report := status.Report{Version: status.Version, Hosts: []status.Host{self}, Apps: []status.App{}, Plan: h.leader.Status()}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		report.Apps = append(report.Apps, flow.Merge(shards[name]))
	}
	return report
}

// Leader returns the name of the host that this one knows to lead, or "" if none does.
func (h *Host) Leader() string { return h.node.Leader() }
