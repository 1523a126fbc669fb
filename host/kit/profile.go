package kit

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector/files"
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
	reading, err := input.reading(input.source())
	if err != nil {
		return nil, err
	}
	return profile(ctx, []spec.Stage{split}, reading, options)
}

// ProfileApp measures each stage of the application in a file, depth first, on
// what the stages before it emit. It reads the application's own files unless
// input names one, and writes to no sink.
func ProfileApp(ctx context.Context, file string, input Input, options ProfileOptions) ([]Cost, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	app, err := spec.Parse(file, data)
	if err != nil {
		return nil, err
	}
	sources, err := samplesOf(app, input)
	if err != nil {
		return nil, err
	}
	reading, err := input.reading(sources...)
	if err != nil {
		return nil, err
	}
	rows, err := profile(ctx, app.Stages, reading, options)
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("%s has no stages to profile", file)
	}
	return rows, err
}

// samplesOf returns the files to read, once each and at full speed. It never
// reads a broker or a socket, whose records would then be lost to the application.
func samplesOf(app *spec.App, input Input) (sources []files.SourceOptions, err error) {
	for _, source := range app.Sources {
		sample := files.SourceOptions{File: cmp.Or(input.File, source.File), Options: source.Options}
		sample.Format = cmp.Or(input.Format, source.Format)
		switch {
		case input.File != "":
			return []files.SourceOptions{sample}, nil
		case sample.File == "":
			return nil, fmt.Errorf("%s reads %s, which is not a file; name a sample of its records with --input", app.File, source)
		}
		sources = append(sources, sample)
	}
	return sources, nil
}

func profile(ctx context.Context, stages []spec.Stage, input trial.Input, options ProfileOptions) ([]Cost, error) {
	tree, err := trial.Load(ctx, stages)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	return costs.Profile(ctx, tree, input, options)
}
