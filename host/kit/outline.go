package kit

import (
	"fmt"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	appstage "github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/project"
)

// Outline is what planning needs to know of an application, besides its costs.
type Outline struct {
	Name string
	// Rate is the one that the file declares, or 0.
	Rate   float64
	Shards int
	// Finite says that the input is files, read to their end as fast as they can be.
	Finite bool
	// Host reads the sources. It is empty if the file names none.
	Host string
	// Steps are listed depth first.
	Steps []OutlineStep
}

// OutlineStep is a stage or a sink.
type OutlineStep struct {
	// Service is empty for a sink. Row is its name in the table of ProfileApp, where a repeat has a number.
	Service, Row string
	// Parent is the index of the step that feeds this one, or -1 for the source.
	Parent int
	// Hosts is where the step may run, if the file says.
	Hosts []string
	// Memory is the limit of each of a stage's instances, in bytes.
	Memory int64
}

// OutlineApp reads the application in a file. It needs none of its modules or input.
func OutlineApp(file string) (Outline, error) {
	app, err := loadApp(file)
	if err != nil {
		return Outline{}, err
	}
	d, err := spec.Compile(app, namedSteps)
	if err != nil {
		return Outline{}, err
	}
	outline, taken := Outline{Name: d.Name, Rate: d.Rate, Shards: len(d.Ingresses), Host: app.Sources[0].Host.First()}, map[string]bool{}
	outline.Finite = spec.FeedOf(allow.FS{}, d).Finite
	for _, step := range d.Steps {
		row := step.Service
		for n := 2; step.Sink == nil && taken[row]; n++ {
			row = fmt.Sprintf("%s-%d", step.Service, n)
		}
		taken[row] = true
		outline.Steps = append(outline.Steps, OutlineStep{
			Service: step.Service, Row: row, Parent: step.Parent, Hosts: step.Hosts, Memory: appstage.Memory(step),
		})
	}
	return outline, nil
}

func namedSteps(stage spec.Stage) (steps []deployment.Step, _ error) {
	names, isBuiltin := builtin.Stages(stage.Service)
	if stage.Module != "" {
		names = []string{project.Name(stage.Module)}
	} else if !isBuiltin {
		name, _, _ := spec.SplitVersion(stage.Service) // Parse has checked it.
		names = []string{name}
	}
	for _, name := range names {
		steps = append(steps, deployment.Step{Service: name, Offered: stage.Service, Builtin: isBuiltin})
	}
	return steps, nil
}
