package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// addScenario writes out the leader's problem, so that weir plan solves the same one. What a stage costs
// and where it may run depend on its application, so each stage is a service of its own.
func addScenario(out *status.Services, state *catalog.State, report status.Report, problem *planner.Problem, measured []*variant) {
	out.HopCPUPerByte = problem.HopCPU
	out.Machines = problem.Machines
	steps := map[string]deployment.Step{}
	for _, service := range out.Services {
		steps[service.Name] = deployment.Step{Service: service.Name}
	}
	for _, app := range report.Apps {
		d := state.Apps[app.Name]
		if d == nil || d.Revision != app.Revision || len(app.Stages) != len(d.Steps)-len(d.Sinks()) {
			continue
		}
		for _, flow := range flowsOf(d, app, problem) {
			maps.Copy(steps, addFlow(out, d, app, flow, measured))
		}
	}
	for _, host := range report.Hosts {
		lent := status.ScenarioHost{Name: host.Name, CPU: host.CPU, Net: host.Net}
		if i := slices.IndexFunc(problem.Hosts, func(h planner.Host) bool { return h.Name == host.Name }); i >= 0 {
			lent.CPU = problem.Hosts[i].CPU
			lent.Speed = problem.Hosts[i].Speed
			lent.Machine = problem.Hosts[i].Machine
		} else if !host.Alive {
			continue
		}
		lent.Services = slices.DeleteFunc(slices.Sorted(maps.Keys(steps)), func(name string) bool {
			step := steps[name]
			return !step.OfferedBy(host.Services) || len(step.Hosts) > 0 && !slices.Contains(step.Hosts, host.Name)
		})
		if len(lent.Services) == len(steps) {
			lent.Services = nil
		}
		out.Hosts = append(out.Hosts, lent)
	}
}

// flowsOf returns an application's shards as they are planned. One that is not, such as
// a file that is done, has the mean costs of its stages and none for its connectors.
func flowsOf(d *deployment.Deployment, app status.App, problem *planner.Problem) (flows []planner.App) {
	for shard := range d.Ingresses {
		i := slices.IndexFunc(problem.Apps, func(a planner.App) bool { return a.Name == d.Flow(shard) })
		if i >= 0 && len(problem.Apps[i].Stages) == len(d.Steps) {
			flows = append(flows, problem.Apps[i])
		}
	}
	if len(flows) == len(d.Ingresses) {
		return flows
	}
	whole, stages := planner.App{Name: d.Name, Stages: make([]planner.Stage, len(d.Steps))}, app.Stages
	for i, step := range d.Steps {
		if step.Sink != nil {
			continue
		}
		stage := stages[0]
		stages = stages[1:]
		whole.Stages[i] = planner.Stage{
			Parent: step.Parent, CPU: stage.CPU, BatchCPU: stage.CPUPerBatch, Selectivity: stage.Selectivity, Bytes: stage.Bytes, Hosts: step.Hosts,
		}
		if step.Keyed != nil {
			whole.Stages[i].Keyed = &planner.Keyed{}
		} else if stage.Home != "" {
			whole.Stages[i].Hosts = []string{stage.Home}
		}
	}
	return []planner.App{whole}
}

// addFlow returns the flow's stages by their names as services.
func addFlow(out *status.Services, d *deployment.Deployment, app status.App, flow planner.App, measured []*variant) map[string]deployment.Step {
	names, steps := map[int]string{}, map[string]deployment.Step{}
	for i, step := range d.Steps {
		if step.Sink != nil {
			continue
		}
		stage, records := flow.Stages[i], app.Stages[len(steps)].In
		names[i] = fmt.Sprintf("%s/%d:%s", flow.Name, len(steps)+1, step.Service)
		step.Hosts = stage.Hosts
		steps[names[i]] = step
		row := stageRow(names[i], step, stage, records)
		if v := variantOf(measured, d, step); v != nil && stage.Parent == planner.Ingress {
			v.addLine(&row, flow.Bytes)
		} else if v != nil {
			v.addLine(&row, flow.Stages[stage.Parent].Bytes)
		}
		out.Services = append(out.Services, row)
	}
	// An idle application's rate only fades, and its headroom would mean nothing.
	const idleRate = 1e-6
	rate := app.Offered
	if rate < idleRate {
		rate = cmp.Or(d.Rate, 1)
	}
	if flow.Name != d.Name {
		rate /= float64(len(d.Ingresses))
	}
	out.Apps = append(out.Apps, status.ScenarioApp{
		Name: flow.Name, Rate: rate, Host: flow.Host, Bytes: flow.Bytes, CPU: flow.CPU, Batch: flow.Batch, HopCPU: flow.HopCPU,
		ScenarioBranch: scenarioBranch(d, flow, d.Children(planner.Ingress), names),
	})
	return steps
}

func stageRow(name string, step deployment.Step, stage planner.Stage, records int64) status.Service {
	row := status.Service{Name: name, Stateful: step.Stateful, Cost: status.Cost{
		CPU: stageCPU(stage), CPUPerBatch: stage.BatchCPU, Selectivity: stage.Selectivity, Bytes: stage.Bytes, Records: records,
	}}
	if k := stage.Keyed; k != nil {
		row.Keyed = true
		row.Home = k.Home
		row.CPUHome = k.CPU
		row.State = k.State
		row.Room = k.Room
		row.Hot = min(1, k.Hot)
	}
	return row
}

// stageCPU includes what the home of a keyed stage spends, as every table does.
func stageCPU(stage planner.Stage) float64 {
	if stage.Keyed != nil {
		return stage.CPU + stage.Keyed.CPU
	}
	return stage.CPU
}

// variantOf returns what has been measured of a stage that is in use, or nil.
func variantOf(measured []*variant, d *deployment.Deployment, step deployment.Step) *variant {
	use := profiler.UseOf(d, step)
	for _, v := range measured {
		use.Generation = v.Generation
		if v.Use == use && slices.Contains(v.apps, d.Name) {
			return v
		}
	}
	return nil
}

// takePlanned gives the variants the leader's costs, which hold for full batches however light the flows are.
func takePlanned(measured []*variant, apps map[string]*deployment.Deployment, problem *planner.Problem) {
	oldestFirst := func(a, b *deployment.Deployment) int { return cmp.Compare(a.Generation, b.Generation) }
	for _, d := range slices.SortedFunc(maps.Values(apps), oldestFirst) {
		at := slices.IndexFunc(problem.Apps, func(a planner.App) bool { return a.Name == d.Flow(0) && len(a.Stages) == len(d.Steps) })
		for i := 0; at >= 0 && i < len(d.Steps); i++ {
			if v := variantOf(measured, d, d.Steps[i]); v != nil && v.planned == nil && problem.Apps[at].Stages[i].CPU > 0 {
				v.planned = &problem.Apps[at].Stages[i]
			}
		}
	}
}

// addLine divides a row's CPU, which is for records of a size, between each record and its bytes.
func (v *variant) addLine(row *status.Service, size float64) {
	row.BytesIn = size
	if share, fit := v.ByBytes(); share > 0 && size > 0 {
		row.CPUBase = row.CPU * (1 - share)
		row.CPUPerByte = row.CPU * share / size
		row.Fit = fit
	}
}

// scenarioBranch describes the steps from heads on, which share a parent.
func scenarioBranch(d *deployment.Deployment, flow planner.App, heads []int, names map[int]string) status.ScenarioBranch {
	branch := status.ScenarioBranch{Weight: 1, Stages: []status.ScenarioStage{}}
	for len(heads) == 1 {
		if step, planned := d.Steps[heads[0]], flow.Stages[heads[0]]; step.Sink != nil {
			// A scenario weighs an output's records, and a host the input behind them.
			branch.Weight = step.Worth
			for _, i := range d.Path(step.Parent) {
				branch.Weight /= cmp.Or(flow.Stages[i].Selectivity, 1)
			}
			if len(planned.Hosts) > 0 {
				branch.Sink = &status.ScenarioSink{Host: planned.Hosts[0], CPU: planned.CPU}
			}
			return branch
		}
		branch.Stages = append(branch.Stages, status.ScenarioStage{Service: names[heads[0]]})
		heads = d.Children(heads[0])
	}
	var split status.ScenarioStage
	for _, head := range heads {
		split.Split = append(split.Split, scenarioBranch(d, flow, []int{head}, names))
	}
	branch.Stages = append(branch.Stages, split)
	return branch
}
