package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/internal/strict"
)

// formatRejected is the format of a file of records that were set aside.
const formatRejected = "rejected"

// Input is sample records, read as an application's file source would read them.
type Input struct {
	// File is a path, a pattern, or "-" for Stdin.
	File  string
	Stdin io.Reader
	// Format is jsonl, csv, lines or bytes, or rejected for a file of records that were set aside. The default is to guess.
	Format string
	// Clock is the time that operators see. The default is when the run starts.
	Clock time.Time
	// Seed decides the random numbers that operators see.
	Seed uint64
	// Log is told of guesses about the format that could be wrong. It may be nil.
	Log *slog.Logger
}

// appOf makes an application of stages that read the input.
func (in Input) appOf(stages ...spec.Stage) *spec.App {
	return &spec.App{Sources: []spec.Source{{SourceOptions: files.SourceOptions{File: in.File}}}, Stages: stages}
}

func loadApp(file string) (*spec.App, error) {
	data, err := strict.ReadFile(file, strict.MaxFile)
	if err != nil {
		return nil, err
	}
	return spec.Parse(file, data)
}

// samplesOf returns the files to read, once each and at full speed: the input's if it names any, else the
// application's. It never reads a broker or a socket, whose records would then be lost to the application.
func (in Input) samplesOf(app *spec.App) (samples []spec.Source, err error) {
	if in.Format == formatRejected && in.File == "" {
		return nil, errors.New("name the file of rejected records with --input")
	}
	for _, source := range app.Sources {
		sample := spec.Source{Name: source.Name, SourceOptions: files.SourceOptions{File: cmp.Or(in.File, source.File), Options: source.Options}}
		switch in.Format {
		case formatRejected:
			sample.Options = decode.Options{Format: decode.JSON}
		case decode.Bytes:
			sample.Options = decode.Options{Format: decode.Bytes}
		default:
			sample.Format = cmp.Or(in.Format, source.Format)
		}
		if sample.File == "" && app.File != "" {
			return nil, fmt.Errorf("%s reads %s, which is not a file; name a sample of its records with --input", app.File, source)
		}
		if err := sample.SourceOptions.Validate(); err != nil {
			return nil, err
		}
		samples = append(samples, sample)
		if in.File != "" {
			break
		}
	}
	return samples, nil
}

// reading returns what feeds an application's stages in a trial.
func (in Input) reading(app *spec.App) (trial.Input, error) {
	samples, err := in.samplesOf(app)
	if err != nil {
		return trial.Input{}, err
	}
	sources := &spec.App{Sources: samples, Order: app.Order, Sink: &spec.Sink{SinkOptions: files.SinkOptions{File: "-"}}}
	if in.Format == formatRejected {
		sources.Order = nil
	}
	d, err := spec.Compile(sources, nil)
	if err != nil {
		return trial.Input{}, err
	}
	reading := trial.Input{Clock: in.Clock, Seed: in.Seed, Env: connector.Env{Shards: 1, Log: cmp.Or(in.Log, slog.New(slog.DiscardHandler))}}
	if in.Clock.IsZero() {
		reading.Clock = time.Now()
	}
	if in.Stdin != nil {
		reading.Env.Inputs = map[string]io.Reader{"-": in.Stdin}
	}
	piped := slices.ContainsFunc(samples, func(s spec.Source) bool { return s.File == "-" })
	for i, input := range d.Inputs() {
		source := trial.Source{Name: input.Name, Piped: piped, Open: opener(d, i)}
		if in.Format == formatRejected {
			source = source.Replayed()
		}
		reading.Sources = append(reading.Sources, source)
	}
	return reading, nil
}

func opener(d *deployment.Deployment, input int) func(context.Context, connector.Env) (connector.Source, error) {
	return func(ctx context.Context, env connector.Env) (connector.Source, error) {
		return spec.OpenInput(ctx, d, input, func(int) connector.Env { return env }, nil)
	}
}
