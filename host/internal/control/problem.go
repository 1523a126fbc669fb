package control

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/planner"
)

const (
	// speedPrior is the CPU seconds of average speed that each machine is credited with, so that little evidence says little.
	speedPrior = 0.02
	// speedRounds alternate between costs and speeds.
	speedRounds = 4
)

// buildProblem joins the hosts' reports.
func buildProblem(cluster []catalog.Member, reports map[string]*report) *planner.Problem {
	members := map[string]catalog.Member{}
	for _, m := range cluster {
		if m.CPU > 0 {
			members[m.Name] = m
		}
	}
	profiles := knownProfiles(reports, members)
	speeds := fitSpeeds(profiles, func(host string) string { return members[host].Machine })

	p := &planner.Problem{HopCPU: profiler.Process.HopCost().PerByte, Machines: map[string]float64{}}
	used := map[string]bool{}
	for _, profile := range profiles {
		p.Apps = append(p.Apps, profile.App)
		used[profile.App.Host] = true
		for _, stage := range profile.App.Stages {
			for _, host := range stage.Hosts {
				used[host] = true
			}
			if stage.Keyed != nil {
				used[stage.Keyed.Home] = true
			}
		}
	}
	lent := map[string]float64{}
	for name := range used {
		lent[members[name].Machine] += members[name].CPU
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		m := members[name]
		host := planner.Host{Name: name, CPU: m.CPU, Net: m.Net, Speed: speeds[m.Machine]}
		if r := reports[name]; r != nil && r.Available > 0 {
			host.CPU = min(m.CPU, r.Available)
		}
		if lent[m.Machine] > float64(m.Cores) {
			host.Machine = m.Machine
			p.Machines[m.Machine] = float64(m.Cores)
		}
		p.Hosts = append(p.Hosts, host)
	}
	return p
}

// knownProfiles returns copies in name order, without the hosts that the leader has yet to hear of.
func knownProfiles(reports map[string]*report, members map[string]catalog.Member) (profiles []flow.Profile) {
	unknown := func(host string) bool { return members[host].CPU == 0 }
	// A shard that has just moved may be in two reports.
	latest := map[string]flow.Profile{}
	for _, r := range slices.SortedFunc(maps.Values(reports), func(a, b *report) int { return a.at.Compare(b.at) }) {
		maps.Copy(latest, r.Profiles)
	}
	for _, profile := range latest {
		placeable := !unknown(profile.App.Host)
		profile.App.Stages = slices.Clone(profile.App.Stages)
		for i := range profile.App.Stages {
			stage := &profile.App.Stages[i]
			stage.Hosts = slices.DeleteFunc(slices.Clone(stage.Hosts), unknown)
			placeable = placeable && len(stage.Hosts) > 0 && (stage.Keyed == nil || !unknown(stage.Keyed.Home))
		}
		if placeable {
			profiles = append(profiles, profile)
		}
	}
	slices.SortFunc(profiles, func(a, b flow.Profile) int { return cmp.Compare(a.App.Name, b.App.Name) })
	return profiles
}

// fitSpeeds explains each component's CPU as its stage's cost divided by its
// machine's speed. It returns the speeds and sets the costs to those at speed 1.
func fitSpeeds(profiles []flow.Profile, machineOf func(host string) string) map[string]float64 {
	speeds, reported := map[string]float64{}, make([][]planner.Stage, len(profiles))
	for i, p := range profiles {
		reported[i] = slices.Clone(p.App.Stages)
	}
	for range speedRounds {
		expected, spent := map[string]float64{}, map[string]float64{}
		for _, p := range profiles {
			records, work := make([]float64, len(p.App.Stages)), make([]float64, len(p.App.Stages))
			for _, c := range p.Components {
				records[c.Stage] += c.Records
				work[c.Stage] += c.CPU * cmp.Or(speeds[machineOf(c.Host)], 1)
			}
			for _, c := range p.Components {
				if stage := &p.App.Stages[c.Stage]; records[c.Stage] > 0 {
					stage.CPU = work[c.Stage] / records[c.Stage]
					expected[machineOf(c.Host)] += c.Records * stage.CPU
					spent[machineOf(c.Host)] += c.CPU
				}
			}
		}
		for machine := range spent {
			speeds[machine] = (expected[machine] + speedPrior) / (spent[machine] + speedPrior)
		}
	}
	for i, p := range profiles {
		for _, s := range p.Rehearsed {
			p.App.Stages[s].CPU = reported[i][s].CPU * cmp.Or(speeds[machineOf(p.App.Host)], 1)
		}
	}
	return speeds
}
