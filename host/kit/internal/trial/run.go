package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// ErrEnough is returned by an Observer's Read to end the input before that batch.
var ErrEnough = errors.New("enough input")

// Input is what to feed a tree.
type Input struct {
	// Sources are read one after another.
	Sources []Source
	Env     connector.Env
	// Clock is every batch's. Seed decides theirs, and stands for the application's secret.
	Clock time.Time
	Seed  uint64
	// Tick makes each record a batch, that much later than the last. Wait passes after the last record.
	Tick, Wait time.Duration
	// Reload moves each keyed stage's state to a new instance before each batch.
	Reload bool
}

// Visit is one batch's passage through one stage. Its records are valid only while it is observed.
type Visit struct {
	Stage  int
	Place  connector.Place
	In     sandbox.Input
	Result sandbox.Result
	// Memory is the size of the stage's memory afterwards.
	Memory int64
	// Failed means that the stage is about to end the run. Result then has only logs.
	Failed bool
}

// Observer follows a run.
type Observer interface {
	// BatchLimit is the most records for the next batch.
	BatchLimit() int
	// Read sees each batch of the input, with what could not be read as records.
	Read(*connector.Chunk) error
	Visit(Visit) error
}

// Locate names the place of an input record: "readings.csv line 12". It is "" for NoOrigin.
func Locate(place connector.Place, origin uint32) string {
	if origin == abi.NoOrigin {
		return ""
	}
	return Position(place, place.First+int64(origin))
}

// Position names a position in the place's input.
func Position(place connector.Place, position int64) string {
	place, position = place.At(position)
	if place.Unit == connector.FileUnit {
		return place.Name
	}
	return fmt.Sprintf("%s %s %d", place.Name, place.Unit, position)
}

type run struct {
	tree      Tree
	operators []*Instance
	results   []sandbox.Result // of the batch in hand
	observer  Observer
	input     Input
	clock     int64
	seeds     *rand.Rand
	flags     abi.Flags // of every batch
	tables    *provenance.Writer
}

// Run passes the input through a new instance of each stage, and ends it with an empty batch.
func (t Tree) Run(ctx context.Context, input Input, observer Observer) error {
	r := run{
		tree: slices.Clone(t), input: input, results: make([]sandbox.Result, len(t)), observer: observer,
		clock: input.Clock.UnixNano(), seeds: rand.New(rand.NewPCG(input.Seed, math.MaxUint64)),
	}
	var needs provenance.Needs
	for i := range r.tree {
		stage := &r.tree[i]
		stage.Options.Secret = strconv.AppendUint(nil, input.Seed, 10)
		stage.Options.Stage = stage.Name
		operator, err := stage.Start(ctx)
		if err != nil {
			return err
		}
		defer func() { operator.Close() }() // A reload replaces what it runs.
		r.operators = append(r.operators, operator)
		needs = needs.And(operator.Needs)
	}
	var names []string
	for _, source := range input.Sources {
		names = append(names, source.Name)
	}
	r.tables = provenance.NewWriter(needs, names)
	input.Env.Metadata = len(needs.Metadata) > 0
	if !slices.ContainsFunc(input.Sources, func(s Source) bool { return s.Piped }) {
		r.flags = abi.Finite
	}
	input.Env.WantsJSON = len(t) > 0 && !slices.ContainsFunc(t, func(s Stage) bool { return s.Feeder == FromSource && !s.wantsJSON })
	for i, source := range input.Sources {
		if err := r.read(ctx, i, source, input.Env); errors.Is(err, ErrEnough) {
			break
		} else if err != nil {
			return err
		}
		r.tables.End(i)
	}
	r.clock += int64(input.Wait)
	return r.pass(ctx, &connector.Chunk{}, abi.EndOfInput)
}

func (r *run) read(ctx context.Context, index int, from Source, env connector.Env) error {
	source, err := from.Open(ctx, env)
	if err != nil {
		return err
	}
	defer source.Close()
	for chunk := new(connector.Chunk); ; *chunk = (connector.Chunk{Records: chunk.Records[:0]}) {
		limit := r.observer.BatchLimit()
		if r.input.Tick > 0 {
			limit = 1
		}
		if err := source.Read(ctx, chunk, limit); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.observer.Read(chunk); err != nil {
			return err
		}
		r.tables.Records(index, &chunk.Reading, 0, chunk.Records)
		r.tables.List(index, chunk.Inputs)
		if err := r.pass(ctx, chunk, 0); err != nil {
			return err
		}
		r.clock += int64(r.input.Tick) * int64(chunk.Count)
	}
}

func (r *run) pass(ctx context.Context, chunk *connector.Chunk, flags abi.Flags) error {
	first := abi.Header{Flags: r.flags | flags, Clock: r.clock, Seed: r.seeds.Uint64(), Weight: 1, Sample: uint32(chunk.Count)}
	table := r.tables.Table(r.clock)
	for i, stage := range r.tree {
		in := sandbox.Input{Header: first, Records: chunk.Records, Table: table}
		if stage.Feeder != FromSource {
			in.Header = r.results[stage.Feeder].Header
			in.Records = r.results[stage.Feeder].Records
			in.Header.Late = 0
		}
		if r.input.Reload && stage.Module.Keyed() {
			if err := r.operators[i].reload(ctx, stage); err != nil {
				return fmt.Errorf("%s: %w", stage.Name, err)
			}
		}
		var failure error
		r.results[i], failure = r.operators[i].Process(ctx, in, r.results[i].Recycle())
		err := r.observer.Visit(Visit{
			Stage: i, Place: chunk.Place, In: in, Result: r.results[i], Memory: r.operators[i].Memory(), Failed: failure != nil,
		})
		if failure != nil {
			return fmt.Errorf("%s: %w", stage.Name, failure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
