package host

import (
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
)

// OwnStatus is this host's part of the cluster's status: the host itself, the
// shards of applications that enter here and, on the leader, the plan. The parts
// of all hosts add up with nothing counted twice. It asks no other host.
func (h *Host) OwnStatus() status.Report {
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
	for _, f := range h.supervisor.Flows("") {
		shard := f.Report()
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
