package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/planner"
)

// Resolver returns the steps that run a stage, with Service, Offered, Module, Builtin and Files set.
type Resolver func(Stage) ([]deployment.Step, error)

// Compile flattens an application. The host that takes the deployment fills
// in the ingresses, the hashes of registered services and what is stateful.
func Compile(app *App, resolve Resolver) (*deployment.Deployment, error) {
	d := &deployment.Deployment{
		Name: app.Name, File: app.File, Rate: app.Rate, Rejected: app.Rejected,
		Ingresses: make([]string, max(1, app.Shards)),
	}
	for _, source := range app.Sources {
		options, err := json.Marshal(source)
		if err != nil {
			return nil, err
		}
		d.Sources = append(d.Sources, deployment.Source{Options: options})
	}
	if app.Order != nil {
		d.Order = encode(app.Order)
	}
	root := Branch{Weight: 1, Stages: app.Stages, Sink: app.Sink}
	if app.Shed != nil {
		root.Weight = app.Shed.Weight
		d.Shed = &deployment.Shed{Latency: time.Duration(app.Shed.Latency), MinShare: app.Shed.MinShare, Protect: app.Shed.Protect, By: app.Shed.By}
	}
	if err := addBranch(d, root, planner.Ingress, resolve); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkShedJoin(d), checkBuiltins(d, app.Sources)); err != nil {
		return nil, err
	}
	return d, Complete(d)
}

func addBranch(d *deployment.Deployment, branch Branch, parent int, resolve Resolver) error {
	for _, stage := range branch.Stages {
		if len(stage.Split) > 0 {
			for _, child := range stage.Split {
				child.Weight *= branch.Weight
				if err := addBranch(d, child, parent, resolve); err != nil {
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
			step.Parent = parent
			step.Hosts = stage.Hosts
			step.Config = stage.Config
			step.Command = stage.Command()
			step.Keyed = stage.Keyed()
			step.Line = stage.Line
			step.Timeout = time.Duration(stage.Timeout)
			step.Memory = int64(stage.Memory)
			parent = len(d.Steps)
			d.Steps = append(d.Steps, step)
		}
	}
	options, err := json.Marshal(branch.Sink)
	if err != nil {
		return err
	}
	sink := deployment.Step{Parent: parent, Sink: &deployment.Sink{Options: options}, Hosts: branch.Sink.Host, Worth: branch.Weight}
	d.Steps = append(d.Steps, sink)
	return nil
}
