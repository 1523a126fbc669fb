package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
)

func (s *Server) register(ctx context.Context, r Registration) (status.Service, error) {
	if err := spec.CheckName("the service's name", r.Name); err != nil {
		return status.Service{}, err
	}
	if slices.Contains(builtin.Names(), r.Name) || slices.Contains(builtin.AllStages(), r.Name) {
		return status.Service{}, fmt.Errorf("%s is a built-in service; choose another name", r.Name)
	}
	module, err := s.load(ctx, r.Module)
	if err != nil {
		return status.Service{}, err
	}
	defer module.Close()
	version := catalog.Version{Module: r.Module, Stateful: module.Stateful()}
	_, err = catalog.Propose(ctx, s.Node, catalog.Command{Register: &catalog.Registration{Name: r.Name, Version: version}})
	number := s.Catalog.State().Services[r.Name].Running(deployment.Step{Module: r.Module}).Number
	return status.Service{Name: r.Name, Version: number, Hash: r.Module, Stateful: version.Stateful, Keyed: module.Keyed()}, err
}

func (s *Server) services(ctx context.Context, _ None) (status.Services, error) {
	s.tryCatchUp(ctx)
	state := s.Catalog.State()
	out := status.Services{Version: status.Version, Apps: []status.ScenarioApp{}}
	measured := variants(state.Apps, askAlive(ctx, s, hostCosts, None{}))
	report, _ := s.status(ctx, None{})
	problem, err := s.problem(ctx, None{})
	if err != nil {
		problem = &planner.Problem{} // The table is worth having without a leader.
	}
	takePlanned(measured, state.Apps, problem)
	out.Services = costTable(state, measured)
	addScenario(&out, state, report, problem, measured)
	return out, nil
}

// variant is what has been measured of one module with one config.
type variant struct {
	// Generation is that of the oldest application.
	profiler.Entry
	hosts map[string]profiler.Entry
	apps  []string
	// planned is what the leader plans with for the oldest of them, or nil.
	planned *planner.Stage
}

// costTable has a row for each service, and one more for each further config that is in use.
func costTable(state *catalog.State, measured []*variant) (rows []status.Service) {
	known := map[string]status.Service{}
	for _, name := range builtin.AllStages() {
		known[name] = status.Service{Name: name}
	}
	for name, service := range state.Services {
		known[name] = status.Service{Name: name, Hash: service.Newest().Module, Stateful: service.Newest().Stateful}
	}
	for _, v := range measured {
		if _, found := known[v.Service]; !found {
			known[v.Service] = status.Service{Name: v.Service}
		}
	}
	named := map[string]bool{}
	for _, v := range measured {
		// What a registered name stands for is the module that it has now.
		registered, isRegistered := state.Services[v.Service]
		first := !named[v.Service] && (!isRegistered || registered.Newest().Module == v.Module)
		if !first && len(v.apps) == 0 {
			continue
		}
		name := v.Service
		for n := 2; !first && known[name].Name != ""; n++ {
			name = fmt.Sprintf("%s-%d", v.Service, n)
		}
		named[name] = true
		known[name] = v.row(name)
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		rows = append(rows, known[name])
	}
	return rows
}

// variants joins the hosts' entries. Those in use come first, oldest first, and have nothing of
// removed applications. The others follow, latest first.
func variants(apps map[string]*deployment.Deployment, tables map[string][]profiler.Entry) []*variant {
	inUse, appOf := profiler.Uses(apps), map[uint64]string{}
	for name, d := range apps {
		appOf[d.Generation] = name
	}
	joined := map[profiler.Use]*variant{}
	for host, table := range tables {
		for _, entry := range table {
			key := entry.Use
			if inUse[key] {
				key.Generation = math.MaxUint64
			}
			v := joined[key]
			if v == nil {
				v = &variant{Entry: profiler.Entry{Use: entry.Use}, hosts: map[string]profiler.Entry{}}
				joined[key] = v
			}
			v.add(host, entry)
			if app := appOf[entry.Generation]; inUse[entry.Use] && !slices.Contains(v.apps, app) {
				v.apps = append(v.apps, app)
			}
		}
	}
	rank := func(v *variant) uint64 {
		if len(v.apps) > 0 {
			return v.Generation
		}
		return math.MaxUint64 - v.Generation
	}
	return slices.SortedFunc(maps.Values(joined), func(a, b *variant) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Config, b.Config), cmp.Compare(a.Module, b.Module))
	})
}

func (v *variant) add(host string, entry profiler.Entry) {
	v.Add(1, entry)
	v.Generation = min(v.Generation, entry.Generation)
	part := v.hosts[host]
	part.Add(1, entry)
	v.hosts[host] = part
}

// row gives all hosts one line, so that they differ by their speed and not by the size of their batches.
func (v *variant) row(name string) status.Service {
	row := status.Service{
		Name: name, Hash: v.Module, Stateful: v.Stateful, Cost: v.Recent.Cost(), Apps: slices.Sorted(slices.Values(v.apps)), Hosts: map[string]status.Cost{},
	}
	row.CPU = v.Recent.InBatchesOf(cost.FullBatch(v.Recent.Model().PerRecord, v.InBytes/max(1, v.Recent.In)))
	if v.planned != nil {
		row.CPU = stageCPU(*v.planned)
		row.CPUPerBatch = v.planned.BatchCPU
		row.Selectivity = v.planned.Selectivity
		row.Bytes = v.planned.Bytes
	}
	row.Keyed = v.Keyed
	v.addLine(&row, v.InBytes/max(1, v.Recent.In))
	row.Records = v.Records
	for host, part := range v.hosts {
		there, slowness := part.Recent.Cost(), v.Recent.Slowness(part.Recent)
		there.CPU = slowness * row.CPU
		there.CPUPerBatch = slowness * row.CPUPerBatch
		there.Records = part.Records
		row.Hosts[host] = there
	}
	return row
}
