package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/internal/strict"
)

// Service is a service and how to run it.
type Service struct {
	// Name is a built-in's name or the path of a module or of its folder.
	Name   string
	Config json.RawMessage
	// Timeout and Memory are the limits of a stage. Zero means the default.
	Timeout time.Duration
	Memory  int64
	// Files has the path of each file that the module may read at /NAME.
	Files map[string]string
	// Args, Per and Output are a stage's, for a module that is a WASI command.
	Args        []string
	Per, Output string
	// Key, Time and TTL are a stage's, for a keyed service.
	Key  []string
	Time string
	TTL  time.Duration
}

// IsModule reports whether Name is a path rather than a service's name.
func (s Service) IsModule() bool {
	_, err := os.Stat(s.Name)
	isPath := err == nil || strings.HasSuffix(s.Name, ".wasm") || strings.ContainsAny(s.Name, `/\`)
	return isPath && !slices.Contains(builtin.Names(), s.Name)
}

func (s Service) stage() spec.Stage {
	stage := spec.Stage{
		Service: s.Name, Config: s.Config, Timeout: strict.Duration(s.Timeout), Memory: strict.Size(s.Memory),
		Files: s.Files, Args: s.Args, Per: s.Per, Output: s.Output, Key: s.Key, Time: s.Time, TTL: strict.Duration(s.TTL),
	}
	if s.IsModule() {
		stage.Service, stage.Module = "", s.Name
	}
	return stage
}

// TestOptions say where a test's results go. A nil writer discards them.
type TestOptions struct {
	// Output gets the emitted records, one a line.
	Output io.Writer
	// Notes gets the logs, and each rejected record with its place and reason.
	Notes io.Writer
	// Batch is the most records in a batch. The default is as many as fill 64 KiB.
	Batch int
	// Origin starts each line of Output with where its record came from, and a tab.
	Origin bool
	// Folder, if set, gets a file for each record, and Output the paths. A file is
	// named as the input file that it came from, in format bytes, and otherwise numbered.
	Folder string
	// Tick makes each record a batch, that much later by the clock than the last. Wait passes after the last record.
	Tick, Wait time.Duration
	// Reload starts each keyed stage anew before each batch, from the state that it has saved.
	Reload bool
}

// Counts are the records that a test read, emitted, rejected and found late.
type Counts = trial.Counts

// Test runs one instance of a service over the input. A rejected record is no error.
func Test(ctx context.Context, service Service, input Input, options TestOptions) (Counts, error) {
	return test(ctx, input.appOf(service.stage()), input, options)
}

// TestApp runs one instance of each stage of the application in a file, and shows what would reach
// its sinks. It reads the application's own files unless input names one, and writes to no sink.
func TestApp(ctx context.Context, file string, input Input, options TestOptions) (Counts, error) {
	app, err := loadApp(file)
	if err != nil {
		return Counts{}, err
	}
	return test(ctx, app, input, options)
}

func test(ctx context.Context, app *spec.App, input Input, options TestOptions) (Counts, error) {
	if options.Batch < 0 {
		return Counts{}, errors.New("the size of a batch cannot be negative")
	}
	if options.Tick < 0 || options.Wait < 0 {
		return Counts{}, errors.New("the clock cannot go back")
	}
	reading, err := input.reading(app)
	if err != nil {
		return Counts{}, err
	}
	reading.Tick = options.Tick
	reading.Wait = options.Wait
	reading.Reload = options.Reload
	tree, err := trial.Load(ctx, app)
	if err != nil {
		return Counts{}, err
	}
	defer tree.Close()
	if options.Folder != "" {
		if err := makeFolder(options.Folder, app, input); err != nil {
			return Counts{}, err
		}
	}
	results := trial.Results{Outlets: trial.Outlets(app.Stages), Output: orDiscard(options.Output), Origin: options.Origin, Folder: options.Folder}
	return tree.Print(ctx, reading, options.Batch, results, orDiscard(options.Notes))
}

// makeFolder makes one for results, unless they could replace the input.
func makeFolder(dir string, app *spec.App, input Input) error {
	samples, err := input.samplesOf(app)
	if err != nil {
		return err
	}
	var sink files.FolderSink
	sink.Folder = dir
	sink.Name = "{name}"
	sink.Format = decode.Bytes
	for _, sample := range samples {
		if sample.File != "-" && sink.Feeds(allow.FS{}, sample.SourceOptions) {
			return fmt.Errorf("results in %s could replace the input, %s; choose another folder", dir, sample.File)
		}
	}
	return os.MkdirAll(dir, 0o777)
}
