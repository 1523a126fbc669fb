package spec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/order"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/planner"
)

// Versions returns the version of the registered service that a step runs, or 0 if it runs none.
type Versions func(deployment.Step) int

// Decompile returns an application that compiles to d again, in a cluster that has its modules and files.
func Decompile(d *deployment.Deployment, versions Versions) (*App, error) {
	if err := checkShape(d); err != nil {
		return nil, err
	}
	app := &App{Name: d.Name, Rate: d.Rate, Rejected: d.Rejected, Shards: len(d.Ingresses)}
	for _, stored := range d.Sources {
		source, err := SourceOf(stored)
		if err != nil {
			return nil, err
		}
		app.Sources = append(app.Sources, source)
	}
	if d.Order != nil {
		options, err := readOptions[order.Options](d.Order)
		if err != nil {
			return nil, err
		}
		app.Order = &options
	}
	root, err := branchOf(d, d.Children(planner.Ingress), versions)
	if d.Shed != nil {
		app.Shed = &Shed{Latency: strict.Duration(d.Shed.Latency), MinShare: d.Shed.MinShare, Weight: root.Weight, Protect: d.Shed.Protect, By: d.Shed.By}
	} else if root.Weight != 1 {
		root = Branch{Stages: []Stage{{Split: []Branch{root}}}}
	}
	app.Stages = root.Stages
	app.Sink = root.Sink
	strict.Forget(app)
	return app, err
}

// checkShape checks that the steps are a tree whose leaves are the sinks.
func checkShape(d *deployment.Deployment) error {
	for i, step := range d.Steps {
		if step.Parent < planner.Ingress || step.Parent >= i || (step.Sink != nil) != (len(d.Children(i)) == 0) {
			return fmt.Errorf("step %d of the deployment is out of place", i)
		}
	}
	if len(d.Steps) == 0 {
		return errors.New("the deployment has no steps")
	}
	return nil
}

// branchOf returns the steps from heads on, which share a parent.
func branchOf(d *deployment.Deployment, heads []int, versions Versions) (Branch, error) {
	branch := Branch{Weight: 1}
	// parts are the steps of the last stage. A built-in may have several.
	var parts []deployment.Step
	for ; len(heads) == 1; heads = d.Children(heads[0]) {
		step := d.Steps[heads[0]]
		if step.Sink != nil {
			sink, err := SinkOf(step.Sink)
			branch.Sink = &sink
			branch.Weight = step.Worth
			return branch, err
		}
		repeats := slices.ContainsFunc(parts, func(part deployment.Step) bool { return part.Service == step.Service })
		if len(parts) == 0 || !step.Builtin || parts[0].Offered != step.Offered || repeats {
			parts = nil
			branch.Stages = append(branch.Stages, stageOf(step, versions))
		}
		parts = append(parts, step)
		if step.Keyed != nil {
			branch.Stages[len(branch.Stages)-1].TTL = strict.Duration(step.Keyed.TTL)
		}
	}
	var split Stage
	for _, head := range heads {
		child, err := branchOf(d, []int{head}, versions)
		if err != nil {
			return branch, err
		}
		split.Split = append(split.Split, child)
	}
	branch.Stages = append(branch.Stages, split)
	return branch, nil
}

func stageOf(step deployment.Step, versions Versions) Stage {
	stage := Stage{
		Config: step.Config, Args: step.Command.Args, Hosts: step.Hosts, Files: map[string]string{},
		Timeout: strict.Duration(step.Timeout), Memory: strict.Size(step.Memory),
	}
	switch version := versions(step); {
	case step.Builtin || step.Module == "":
		stage.Service = step.Offered
	case version > 0:
		stage.Service = fmt.Sprintf("%s@%d", step.Service, version)
	default:
		stage.Module = Held{Name: step.Service, Parts: []string{step.Module}}.String()
	}
	for name, parts := range step.Files {
		stage.Files[name] = Held{Parts: parts}.String()
	}
	if keyed := step.Keyed; keyed != nil && !step.Builtin {
		stage.Key = keyed.Key
		stage.Time = keyed.Time
		stage.TimeLayout = keyed.TimeLayout
		stage.TimeZone = keyed.TimeZone
	}
	if step.Command.PerBatch {
		stage.Per = "batch"
	}
	if step.Command.WholeOutput {
		stage.Output = "bytes"
	}
	return stage
}

// YAML returns the file of an application that was decompiled.
func (a *App) YAML() ([]byte, error) {
	type file struct {
		*App
		Shards int `json:"shards,omitempty"`
	}
	if a.Shards == 1 {
		return strict.Encode(file{App: a})
	}
	return strict.Encode(file{a, a.Shards})
}

// Recheck holds a deployment that came from a client to all that Parse asks of a file. Its answer tells nothing of what lies beyond disk.
func Recheck(disk allow.FS, d *deployment.Deployment) error {
	if err := CheckName("name", d.Name); err != nil {
		return err // Parse would take the mark unnamed for no name, and supply one.
	}
	app, err := Decompile(d, func(deployment.Step) int { return 0 })
	if err != nil {
		return err
	}
	file, err := app.YAML()
	if err == nil {
		_, err = parse(disk, "the deployment", file)
	}
	return err
}
