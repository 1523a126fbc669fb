// Package top is the built-in that keeps the k highest rows of each window, or of each value of other fields.
package top

import (
	"bytes"
	"slices"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	maxK = 1_000_000_000
	// manyWindows is how many are held for the end of the input before a warning.
	manyWindows = 10_000
)

type top struct {
	size size
	by   *expr.Expr
	per  []*expr.Expr
	// byWindow says that no ranking spans two windows, and implicit that this is for want of "per".
	byWindow, implicit bool

	names    keys.Table
	rankings []ranking // in the order of their first rows, as names is
	// windowless has the rows without a window_start, unless "per" is set.
	windowless ranking
	arrivals   int64
	// spelt is how the last row wrote its values of per, and last the index of its ranking, or -1.
	spelt, key []byte
	last       int
	columns    []*field.Column
	warned     bool
}

// Setup makes the stage.
func Setup(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c := config.Parse(text, "k", "by", "per", "ties")
	c.Require("k", "10")
	c.Require("by", "price")
	t := &top{size: size{k: c.Int("k", 1, maxK), ties: c.Bool("ties")}, implicit: !c.Has("per"), last: -1}
	var err error
	t.by, err = scope.Setting(c.String("by"), expr.AsValue)
	c.Check("by", err)
	for _, name := range c.Strings("per") {
		e, err := scope.Setting(name, expr.AsValue)
		c.Check("per", err)
		t.per = append(t.per, e)
		t.byWindow = t.byWindow || err == nil && isBound(e.Path())
	}
	if t.implicit {
		t.per = append(t.per, scope.Optional(field.Path{"window_start"}))
		t.byWindow = true
	}
	return expr.Stage{Rows: t.rows, EndBatch: t.endBatch, EndInput: t.endInput}, c.Err()
}

func isBound(path field.Path) bool {
	return len(path) == 1 && (path[0] == "window_start" || path[0] == "window_end")
}

func (t *top) rows(b *expr.Batch) {
	scores := t.by.Eval(b)
	t.columns = t.columns[:0]
	for _, e := range t.per {
		t.columns = append(t.columns, e.Eval(b))
	}
	for _, r := range b.Rows {
		c := &scores[r]
		score := rank.Value{Digits: c.Digits, Form: rank.Form(c.Form)}
		if c.Form < 0 {
			var ok bool
			var problem string
			if score, ok, problem = rank.Of(b, c); !ok {
				if problem != "" {
					b.Reject(r, problem)
				}
				continue
			}
		}
		if ranking := t.ranking(b, r); ranking != nil && ranking.admits(&score, t.size) {
			t.arrivals++
			ranking.add(entry{score: score, arrival: t.arrivals, record: b.Record(r)}, t.size)
		}
	}
}

// ranking returns that of a row, or nil if it has set the row aside.
func (t *top) ranking(b *expr.Batch, r uint8) *ranking {
	t.key = t.key[:0]
	for _, column := range t.columns {
		c := &column[r]
		if c.Form == expr.Fault {
			b.Reject(r, b.Reason(c))
			return nil
		}
		if t.implicit && (c.Form == field.FormMissing || c.Form == field.FormNull) {
			return &t.windowless
		}
		t.key = append(append(t.key, b.JSON(c)...), 0)
	}
	if t.last >= 0 && string(t.key) == string(t.spelt) {
		return &t.rankings[t.last]
	}
	t.spelt = append(t.spelt[:0], t.key...)
	t.key = t.key[:0]
	for _, column := range t.columns {
		t.key = order.AppendKey(t.key, b.JSON(&column[r]))
	}
	var added bool
	t.last, added = t.names.Find(t.key, 0)
	if added {
		t.rankings = append(t.rankings, ranking{})
	}
	return &t.rankings[t.last]
}

func (t *top) endBatch(out *sdk.Output) error {
	switch {
	case out.WholeWindows() && t.implicit && len(t.windowless.best) > 0:
		t.warn(out, "the rows come from windows but have no window_start, so top ranks them all together at the end of the input; "+
			"name the field that tells the windows apart with `per`, or say `per: []`")
	case out.WholeWindows() && !t.byWindow && !out.Finite() && len(t.rankings) > 0:
		t.warn(out, "top emits nothing until the input ends, because `per` does not name window_start")
	case !out.WholeWindows() && t.byWindow && len(t.rankings) >= manyWindows:
		t.warn(out, "top is holding many windows until the input ends, because no earlier stage says when a window is complete")
	}
	if out.WholeWindows() && t.byWindow {
		t.emit(out, out.Stopped() && out.Finite())
		out.MarkWholeWindows()
	}
	return nil
}

func (t *top) warn(out *sdk.Output, text string) {
	if !t.warned {
		t.warned = true
		out.Log(sdk.Warn, text)
	}
}

func (t *top) endInput(out *sdk.Output) error {
	t.emit(out, out.Stopped() && (out.Finite() || t.byWindow))
	emitRanking(out, &t.windowless, out.Stopped() && out.Finite())
	return nil
}

func (t *top) emit(out *sdk.Output, partial bool) {
	for i := range t.rankings {
		emitRanking(out, &t.rankings[i], partial)
	}
	clear(t.rankings)
	t.rankings = t.rankings[:0]
	t.names.Reset()
	t.last = -1
}

func emitRanking(out *sdk.Output, r *ranking, partial bool) {
	for _, e := range r.sorted() {
		if partial {
			out.Emit(markPartial(e.record))
		} else {
			out.Emit(e.record)
		}
	}
}

// markPartial adds the field "partial" to an object that has none.
func markPartial(record []byte) []byte {
	members, isObject := bytes.CutSuffix(bytes.TrimSpace(record), []byte("}"))
	if !isObject || field.Get(record, "partial").Kind() != field.Missing {
		return record
	}
	mark := `,"partial":true}`
	if len(bytes.TrimSpace(members)) == len("{") {
		mark = mark[1:]
	}
	return slices.Concat(members, []byte(mark))
}
