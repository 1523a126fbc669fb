package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/status"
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
	service := catalog.Service{Module: r.Module, Stateful: module.Stateful()}
	_, err = catalog.Propose(ctx, s.Node, catalog.Command{Register: map[string]catalog.Service{r.Name: service}})
	return status.Service{Name: r.Name, Hash: r.Module, Stateful: service.Stateful}, err
}

func (s *Server) services(ctx context.Context, _ None) (status.Services, error) {
	s.tryCatchUp(ctx)
	state, tables := s.Catalog.State(), askAlive(ctx, s, hostCosts, None{})
	known := map[string]status.Service{}
	for _, name := range builtin.AllStages() {
		known[name] = status.Service{Name: name}
	}
	for _, table := range tables {
		for name, entry := range table {
			known[name] = status.Service{Name: name, Hash: entry.Module, Stateful: entry.Stateful}
		}
	}
	for name, service := range state.Services {
		known[name] = status.Service{Name: name, Hash: service.Module, Stateful: service.Stateful}
	}
	out := status.Services{Version: status.Version, Apps: []status.ScenarioApp{}}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		out.Services = append(out.Services, withCosts(known[name], tables))
	}
	s.addScenario(ctx, state, &out)
	return out, nil
}

func withCosts(service status.Service, tables map[string]map[string]profiler.Entry) status.Service {
	var all profiler.Sums
	var records int64
	service.Hosts = map[string]status.Cost{}
	for host, table := range tables {
		if entry, ok := table[service.Name]; ok && entry.Module == service.Hash {
			cost := entry.Recent.Cost()
			cost.Records, records = entry.Records, records+entry.Records
			service.Hosts[host] = cost
			all.Add(1, entry.Recent)
		}
	}
	service.Cost = all.Cost()
	service.Records = records
	return service
}

// addScenario adds the live hosts and the running applications. What a stage
// costs depends on its config and where it may run on its hosts, so each stage
// is a service of its own, named after its application.
func (s *Server) addScenario(ctx context.Context, state *catalog.State, out *status.Services) {
	report, _ := s.status(ctx, None{})
	steps := map[string]deployment.Step{}
	for _, service := range out.Services {
		steps[service.Name] = deployment.Step{Service: service.Name}
	}
	for _, app := range report.Apps {
		d := state.Apps[app.Name]
		if d == nil || d.Revision != app.Revision || len(app.Stages) != len(d.Steps)-len(d.Sinks()) {
			continue
		}
		names, next := map[int]string{}, 0
		for i, step := range d.Steps {
			if step.Sink != nil {
				continue
			}
			stage := app.Stages[next]
			next++
			if names[i] = fmt.Sprintf("%s/%d:%s", app.Name, next, step.Service); stage.Home != "" {
				step.Hosts = []string{stage.Home}
			}
			steps[names[i]] = step
			out.Services = append(out.Services, status.Service{Name: names[i], Stateful: step.Stateful, Cost: status.Cost{
				CPU: stage.CPU, CPUPerBatch: stage.CPUPerBatch, Selectivity: stage.Selectivity, Bytes: stage.Bytes, Records: stage.In,
			}})
		}
		out.Apps = append(out.Apps, status.ScenarioApp{
			Name: app.Name, Rate: cmp.Or(app.Rate, d.Rate, 1), ScenarioBranch: scenarioBranch(d, d.Children(planner.Ingress), names),
		})
	}
	for _, host := range report.Hosts {
		if !host.Alive {
			continue
		}
		offered := slices.DeleteFunc(slices.Sorted(maps.Keys(steps)), func(name string) bool {
			step := steps[name]
			return !step.OfferedBy(host.Services) || len(step.Hosts) > 0 && !slices.Contains(step.Hosts, host.Name)
		})
		if len(offered) == len(steps) {
			offered = nil
		}
		out.Hosts = append(out.Hosts, status.ScenarioHost{Name: host.Name, CPU: host.CPU, Net: host.Net, Services: offered})
	}
}

// scenarioBranch describes the steps from heads on, which share a parent.
func scenarioBranch(d *deployment.Deployment, heads []int, names map[int]string) status.ScenarioBranch {
	branch := status.ScenarioBranch{Weight: 1, Stages: []status.ScenarioStage{}}
	for len(heads) == 1 {
		if step := d.Steps[heads[0]]; step.Sink != nil {
			branch.Weight = step.Worth
			return branch
		}
		branch.Stages, heads = append(branch.Stages, status.ScenarioStage{Service: names[heads[0]]}), d.Children(heads[0])
	}
	var split status.ScenarioStage
	for _, head := range heads {
		split.Split = append(split.Split, scenarioBranch(d, []int{head}, names))
	}
	branch.Stages = append(branch.Stages, split)
	return branch
}
