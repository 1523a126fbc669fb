package kit

import (
	"context"
	"fmt"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/kit/internal/costs"
	"github.com/weir/weir/host/kit/internal/trial"
)

// Cost is one row of a cost table, in seconds of CPU and bytes. As JSON it is a service of a scenario.
type Cost = costs.Service

// ProfileOptions bound the work of profiling. Zero means the default.
type ProfileOptions = costs.Options

// Profile measures each service on the same input. A service that runs as two
// stages, as aggregate does, gets two rows.
func Profile(ctx context.Context, services []Service, input Input, options ProfileOptions) ([]Cost, error) {
	var split spec.Stage
	for _, service := range services {
		split.Split = append(split.Split, spec.Branch{Stages: []spec.Stage{service.stage()}})
	}
	return profile(ctx, input.appOf(split), nil, input, options)
}

// ProfileApp measures each stage of the application in a file, depth first, on
// what the stages before it emit. It reads the application's own files unless
// input names one, and writes to no sink.
func ProfileApp(ctx context.Context, file string, input Input, options ProfileOptions) ([]Cost, error) {
	app, err := loadApp(file)
	if err != nil {
		return nil, err
	}
	d, err := spec.Compile(app, namedSteps)
	if err != nil {
		return nil, err
	}
	rows, err := profile(ctx, app, d.Steps, input, options)
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("%s has no stages to profile", file)
	}
	return rows, err
}

func profile(ctx context.Context, app *spec.App, layout []deployment.Step, input Input, options ProfileOptions) ([]Cost, error) {
	reading, err := input.reading(app)
	if err != nil {
		return nil, err
	}
	tree, err := trial.Load(ctx, app)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	if options.Pprof != nil {
		costs.SampleFunctions(tree)
	}
	rows, err := costs.Profile(ctx, tree, layout, reading, options)
	if err == nil && options.Pprof != nil {
		err = costs.WriteFunctions(options.Pprof, tree)
	}
	return rows, err
}
