package kit

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/internal/strict"
)

// Service is a service and how to run it.
type Service struct {
	// Name is a built-in's name or the path of a module.
	Name   string
	Config json.RawMessage
	// Timeout and Memory are the limits of a stage. Zero means the default.
	Timeout time.Duration
	Memory  int64
}

func (s Service) stage() spec.Stage {
	stage := spec.Stage{Service: s.Name, Config: s.Config, Timeout: strict.Duration(s.Timeout), Memory: strict.Size(s.Memory)}
	_, err := os.Stat(s.Name)
	isPath := err == nil || strings.HasSuffix(s.Name, ".wasm") || strings.ContainsAny(s.Name, `/\`)
	if isPath && !slices.Contains(builtin.Names(), s.Name) {
		stage.Service, stage.Module = "", s.Name
	}
	return stage
}

// Input is sample records, read as an application's file source would read them.
type Input struct {
	// File is a path, a pattern, or "-" for Stdin.
	File  string
	Stdin io.Reader
	// Format is jsonl, csv or lines. The default is to guess.
	Format string
	// Clock is the time that operators see. The default is when the run starts.
	Clock time.Time
	// Seed decides the random numbers that operators see.
	Seed uint64
	// Log is told of guesses about the format that could be wrong. It may be nil.
	Log *slog.Logger
}

func (in Input) source() files.SourceOptions {
	source := files.SourceOptions{File: in.File}
	source.Format = in.Format
	return source
}

func (in Input) reading(sources ...files.SourceOptions) (trial.Input, error) {
	for _, source := range sources {
		if err := source.Validate(); err != nil {
			return trial.Input{}, err
		}
	}
	if in.Clock.IsZero() {
		in.Clock = time.Now()
	}
	if in.Log == nil {
		in.Log = slog.New(slog.DiscardHandler)
	}
	env := connector.Env{Shards: 1, Log: in.Log}
	if in.Stdin != nil {
		env.Inputs = map[string]io.Reader{"-": in.Stdin}
	}
	return trial.Input{Sources: sources, Env: env, Clock: in.Clock, Seed: in.Seed}, nil
}

// TestOptions say where a test's results go. A nil writer discards them.
type TestOptions struct {
	// Output gets the emitted records, one a line.
	Output io.Writer
	// Notes gets the logs, and each rejected record with its place and reason.
	Notes io.Writer
	// Batch is the most records in a batch. The default is as many as fill 64 KiB.
	Batch int
}

// Counts are the records that a test read, emitted, rejected and found late.
type Counts = trial.Counts

// Test runs one instance of a service over the input. A rejected record is no error.
func Test(ctx context.Context, service Service, input Input, options TestOptions) (Counts, error) {
	if options.Batch < 0 {
		return Counts{}, errors.New("the size of a batch cannot be negative")
	}
	reading, err := input.reading(input.source())
	if err != nil {
		return Counts{}, err
	}
	tree, err := trial.Load(ctx, []spec.Stage{service.stage()})
	if err != nil {
		return Counts{}, err
	}
	defer tree.Close()
	return tree.Print(ctx, reading, options.Batch, orDiscard(options.Output), orDiscard(options.Notes))
}
