// Top keeps the k highest rows of each window.
package main

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	maxK = 1_000_000_000
	// manyWindows is how many are held for the end of the input before a warning.
	manyWindows = 10_000
)

func init() { sdk.RegisterStateful(setup) }

func main() {}

type top struct {
	k         int
	set       fields.Set
	by, start int // indexes in set
	seen      int64

	starts     keys.Table
	windows    []ranking // in the order of their first rows, as starts is
	windowless ranking
	key        []byte
	warned     bool
}

func setup(text []byte) (sdk.Operator, error) {
	c := config.Parse(text, "k", "by")
	c.Require("k", "10")
	c.Require("by", "price")
	t := &top{k: c.Int("k", 1, maxK)}
	path, err := fields.ParsePath(c.String("by"))
	c.Check("by", err)
	t.by, t.start = t.set.Add(path, field.Number), t.set.AddOptional(field.Path{"window_start"})
	t.set.Start()
	return sdk.Operator{Record: t.record, EndBatch: t.endBatch, EndInput: t.endInput}, c.Err()
}

func (t *top) record(record []byte, _ *sdk.Output) error {
	if err := t.set.Read(record); err != nil {
		return err
	}
	if t.set.Watching {
		t.set.Watch(record)
	}
	by := t.set.Value(t.by)
	if score, ok := by.Float(); ok {
		t.seen++
		t.ranking().offer(entry{score: score, exact: by, arrival: t.seen, record: record}, t.k)
	}
	return nil
}

// ranking returns that of the record just read.
func (t *top) ranking() *ranking {
	start := t.set.Value(t.start)
	if start.Kind() <= field.Null {
		return &t.windowless
	}
	t.key = order.AppendKey(t.key[:0], start)
	i, added := t.starts.Find(t.key, 0)
	if added {
		t.windows = append(t.windows, nil)
	}
	return &t.windows[i]
}

func (t *top) endBatch(out *sdk.Output) error {
	if out.WholeWindows() {
		t.emitWindows(out)
		out.MarkWholeWindows()
	} else if len(t.windows) >= manyWindows && !t.warned {
		t.warned = true
		out.Log(sdk.Warn, "top is holding many windows until the input ends, because no earlier stage says when a window is complete")
	}
	return t.set.EndBatch(out)
}

func (t *top) endInput(out *sdk.Output) error {
	t.emitWindows(out)
	t.windowless.emit(out)
	return t.set.EndInput(out)
}

func (t *top) emitWindows(out *sdk.Output) {
	for _, window := range t.windows {
		window.emit(out)
	}
	clear(t.windows)
	t.windows = t.windows[:0]
	t.starts.Reset()
}
