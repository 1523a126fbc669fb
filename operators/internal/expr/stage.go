package expr

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// Setup makes a stage from its config.
type Setup func(config []byte, s *Scope) (Stage, error)

// Stage is what a built-in does with its records. Only Rows is required.
type Stage struct {
	Rows func(b *Batch)
	// EndBatch and EndInput are those of an sdk.Operator.
	EndBatch, EndInput func(*sdk.Output) error

	// Passes says that the stage emits nothing itself. Its outputs are the rows
	// that it leaves in b.Rows, in its Shape if it has one.
	Passes bool
	Shape  *Shape
	// Raw says that the records need not be JSON, and that the stage has no expression.
	Raw bool
	// Edits says that the stage takes the records' text apart.
	Edits bool
}

// Shape describes the records that a stage makes. A later stage of the same
// call takes its fields from Values, so those records need never be written.
type Shape struct {
	// Values has the value of each of Names. The stage evaluates them all.
	Names  []string
	Values []*Expr
	// KeepsRest says that the input's other members stay, apart from those that are Dropped.
	KeepsRest bool
	Dropped   []field.Path
	// Append adds the records of rows to a run.
	Append func(run []byte, b *Batch, rows []uint8) []byte

	before *Shape
}

// touches reports whether the shape has made or dropped anything that a reader might take for a field.
func (s *Shape) touches(path field.Path) bool {
	joined := strings.Join(path, ".")
	like := func(name string) bool { return strings.EqualFold(name, path[0]) || strings.EqualFold(name, joined) }
	return slices.ContainsFunc(s.Names, like) ||
		slices.ContainsFunc(s.Dropped, func(p field.Path) bool { return like(p[0]) || like(strings.Join(p, ".")) })
}

// Operator makes a stage an operator.
func Operator(setup Setup) sdk.Setup {
	return func(config []byte) (sdk.Operator, error) { return Chain([]Setup{setup}, [][]byte{config}) }
}

var errApart = errors.New("these stages cannot run in one call")

// Chain makes one operator of several stages, each with its config, if they can be that.
//
// With more than one stage, the last record of each batch is a tally: for each
// stage but the last, the number of its outputs and their size, as two 64-bit
// words. The size of records that were not written is estimated. What is logged
// or set aside does not say by which stage, so the host runs such a batch again, stage by stage.
func Chain(setups []Setup, configs [][]byte) (sdk.Operator, error) {
	c := &chain{input: newInput()}
	var shape *Shape
	for i, setup := range setups {
		scope := &Scope{input: c.input, shape: shape}
		stage, err := setup(configs[i], scope)
		if err != nil {
			return sdk.Operator{}, err
		}
		if c.input.needsRecords || stage.Edits && shape != nil || !stage.Passes && i < len(setups)-1 {
			return sdk.Operator{}, errApart
		}
		if stage.Shape != nil {
			stage.Shape.before = shape
			shape = stage.Shape
		}
		c.links = append(c.links, link{Stage: stage, watch: &scope.watch})
	}
	c.input.raw = c.links[0].Raw
	c.input.start()
	return sdk.Operator{Run: c.run, EndBatch: c.endBatch, EndInput: c.endInput}, nil
}

type chain struct {
	input *input
	links []link
}

type link struct {
	Stage
	watch *watch
	// records and bytes are what it has passed on in this batch.
	records, bytes int
}

func (c *chain) run(run []byte, out *sdk.Output) {
	b := &c.input.batch
	b.Out = out
	for b.first = 0; len(run) > 0; {
		out.Reach(b.first)
		count, size := c.input.load(run)
		for i := 0; i < len(c.links) && len(b.Rows) > 0; i++ {
			c.links[i].process(b, i == len(c.links)-1)
		}
		if len(b.emitted) >= runBytes {
			b.flush()
		}
		b.first += count
		run = run[size:]
	}
	b.flush()
}

func (l *link) process(b *Batch, last bool) {
	l.watch.look(b)
	l.Rows(b)
	if l.Shape != nil {
		b.shape = l.Shape
	}
	switch {
	case !l.Passes || len(b.Rows) == 0:
	case last:
		b.emitRows()
	default:
		l.records += len(b.Rows)
		l.bytes += b.size()
	}
}

func (c *chain) endBatch(out *sdk.Output) error {
	var tally []byte
	for i := range c.links {
		l := &c.links[i]
		l.watch.report(out)
		if i < len(c.links)-1 {
			tally = wire.AppendInt(wire.AppendInt(tally, int64(l.records)), int64(l.bytes))
			l.records = 0
			l.bytes = 0
		} else if l.EndBatch != nil {
			if err := l.EndBatch(out); err != nil {
				return err
			}
		}
	}
	if tally != nil {
		out.Emit(tally)
	}
	return nil
}

func (c *chain) endInput(out *sdk.Output) error {
	if end := c.links[len(c.links)-1].EndInput; end != nil {
		return end(out)
	}
	return nil
}
