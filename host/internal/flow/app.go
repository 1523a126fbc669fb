package flow

import (
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/planner"
)

// app is a deployment, with what a flow often asks of it.
type app struct {
	*deployment.Deployment
	ids          []string
	roots, sinks []int
	stateful     bool
	// sorts says that records are shed by their classes.
	sorts     bool
	afterJoin int
}

func newApp(d *deployment.Deployment) app {
	a := app{Deployment: d, ids: d.IDs(), roots: d.Children(planner.Ingress), sinks: d.Sinks(), stateful: d.Stateful()}
	a.sorts = d.Sorts()
	a.afterJoin = d.AfterJoin()
	return a
}

func (h Host) mayRun(step deployment.Step) bool {
	return (len(step.Hosts) == 0 || slices.Contains(step.Hosts, h.Name)) && (step.Sink != nil || step.OfferedBy(h.Services))
}

// Modules returns those of the stages that the host may run.
func (h Host) Modules(steps []deployment.Step) (modules []string) {
	for _, step := range steps {
		if step.Sink == nil && h.mayRun(step) && !slices.Contains(modules, step.Module) {
			modules = append(modules, step.Module)
		}
	}
	return modules
}
