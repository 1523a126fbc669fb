package deployment

import (
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/spec"
	"github.com/weir/weir/planner"
)

// Resolver returns the steps that run a stage, with Service, Offered, Module and Builtin set.
type Resolver func(spec.Stage) ([]Step, error)

// Compile flattens an application. The host that takes the deployment fills
// in the ingresses, the hashes of registered services and what is stateful.
func Compile(app *spec.App, resolve Resolver) (*Deployment, error) {
	d := &Deployment{
		Name: app.Name, File: app.File, Rate: app.Rate,
		Sources: app.Sources, Shed: app.Shed, Rejected: app.Rejected,
		Ingresses: make([]string, max(1, app.Shards)),
	}
	root := spec.Branch{Weight: 1, Stages: app.Stages, Sink: app.Sink}
	if app.Shed != nil {
		root.Weight = app.Shed.Weight
	}
	return d, d.addBranch(root, planner.Ingress, resolve)
}

func (d *Deployment) addBranch(branch spec.Branch, parent int, resolve Resolver) error {
	for _, stage := range branch.Stages {
		if len(stage.Split) > 0 {
			for _, child := range stage.Split {
				child.Weight *= branch.Weight
				if err := d.addBranch(child, parent, resolve); err != nil {
					return err
				}
			}
			return nil
		}
		steps, err := resolve(stage)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", d.File, stage.Line, err)
		}
		for _, step := range steps {
			step.Parent, step.Hosts, step.Config, step.Line = parent, stage.Hosts, stage.Config, stage.Line
			step.Timeout, step.Memory = time.Duration(stage.Timeout), int64(stage.Memory)
			parent = len(d.Steps)
			d.Steps = append(d.Steps, step)
		}
	}
	sink := Step{Parent: parent, Sink: branch.Sink, Weight: branch.Weight}
	if branch.Sink.Host != "" {
		sink.Hosts = []string{branch.Sink.Host}
	}
	d.Steps = append(d.Steps, sink)
	return nil
}
