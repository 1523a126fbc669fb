package envelope

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// defaultMaxAhead keeps wrong dates, even a run of them, from closing every window for years to come.
const defaultMaxAhead = 24 * time.Hour

// Clock reads the times of records.
type Clock struct {
	// Times has what Read found, by row.
	Times [field.Rows]int64
	// Stretch returns some times [from, to) round one, which the stage need not tell apart unless it reads exactly.
	Stretch func(t int64) (from, to int64)

	expression *expr.Expr
	parser     *eventtime.Parser
	subject    string
	maxAhead   int64
	// wall is set for make_time, which writes as UTC what the clocks of this zone showed.
	wall *time.Location

	from, to int64 // the stretch of the last record
	// The next time needs no parsing if it is one of the count whole numbers from
	// low on: times unit, they lie in that stretch, and are not too far ahead.
	low, unit int64
	count     uint64
}

// NewClock returns nil for a stage that follows the clock.
func NewClock(c *config.Config, t *Timing, scope *expr.Scope) *Clock {
	if t.Time == "" || c.Err() != nil {
		return nil
	}
	e, err := scope.Setting(t.Time, expr.AsValue)
	c.Check("time", err)
	clock := &Clock{
		Stretch:    func(t int64) (from, to int64) { return t - int64(time.Hour), t + int64(time.Hour) },
		expression: e, maxAhead: int64(defaultMaxAhead), subject: "the time field " + strconv.Quote(t.Time) + " ",
	}
	if c.Value("max_ahead").Is("off") {
		clock.maxAhead = math.MaxInt64
	} else if c.Has("max_ahead") {
		clock.maxAhead = int64(c.Duration("max_ahead"))
	}
	if name, _, _ := expr.SplitCall(t.Time); name == "make_time" {
		clock.wall = t.Zone
	}
	clock.parser, err = eventtime.NewParser(c.String("time_layout"), t.Zone)
	c.Check("time_layout", err)
	return clock
}

// Read gives each row its time if exactly, and otherwise the start of its stretch.
// It sets aside those that have none, and returns the rest.
func (e *Clock) Read(b *expr.Batch, rows []uint8, exactly bool) []uint8 {
	column, kept := e.expression.Eval(b), rows[:0]
	for len(rows) > 0 {
		var n int
		if column[rows[0]].Form == field.FormText {
			n = e.readRecent(b, rows, column, exactly)
		} else {
			n = e.readWholes(rows, column[:], e.Times[:], exactly)
		}
		if n > 0 {
			kept = append(kept, rows[:n]...)
			rows = rows[n:]
			continue
		}
		r := rows[0]
		rows = rows[1:]
		t, err := e.parse(b, &column[r])
		if err != nil {
			b.Reject(r, err.Error())
			continue
		}
		if !exactly {
			t = e.from
		}
		e.Times[r] = t
		kept = append(kept, r)
	}
	return kept
}

// readWholes takes rows for as long as their times need no parsing, and returns how many.
func (e *Clock) readWholes(rows []uint8, column []field.Cell, times []int64, exactly bool) int {
	low, count, unit, from := e.low, e.count, e.unit, e.from
	if exactly {
		from = 0
	} else {
		unit = 0
	}
	for i, r := range rows {
		if column[r].Form != 0 || uint64(column[r].Digits-low) >= count {
			return i
		}
		times[r] = from + column[r].Digits*unit
	}
	return len(rows)
}

// readRecent is readWholes for texts in the minute and the stretch of the last.
func (e *Clock) readRecent(b *expr.Batch, rows []uint8, column *field.Column, exactly bool) int {
	clock := b.Out.Clock()
	for i, r := range rows {
		if column[r].Form != field.FormText || e.wall != nil {
			return i
		}
		t, ok := e.parser.Again(b.At(column[r].Span))
		if !ok || t < e.from || t >= e.to || t-clock > e.maxAhead {
			return i
		}
		if !exactly {
			t = e.from
		}
		e.Times[r] = t
	}
	return len(rows)
}

func (e *Clock) parse(b *expr.Batch, c *field.Cell) (int64, error) {
	e.count = 0
	if c.Form == expr.Fault {
		return 0, errors.New(b.Reason(c))
	}
	t, err := e.parser.Parse(b.JSON(c))
	if err != nil {
		return 0, errors.New(e.subject + err.Error())
	}
	if e.wall != nil {
		t = eventtime.Local(t, e.wall)
	}
	ahead := t - b.Out.Clock()
	if ahead > e.maxAhead {
		return 0, errors.New(e.subject + "holds " + FormatTime(t) + ", which is more than " +
			config.FormatDuration(time.Duration(e.maxAhead)) + " ahead of the clock; if that is right, raise max_ahead or set it to off")
	}
	if t < e.from || t >= e.to {
		e.from, e.to = e.Stretch(t)
	}
	if c.Form == 0 {
		to := e.to
		if ahead+(to-t) > e.maxAhead {
			to = t + (e.maxAhead - ahead)
		}
		var high int64
		e.low, high, e.unit = e.parser.Wholes(c.Digits, e.from, to)
		e.count = uint64(max(high-e.low, 0))
	}
	return t, nil
}

// EndBatch logs what was in doubt.
func (e *Clock) EndBatch(out *sdk.Output) {
	e.count = 0 // the next batch has another clock
	for doubt := e.parser.Doubt(); doubt != ""; doubt = e.parser.Doubt() {
		out.Log(sdk.Warn, e.subject+doubt)
	}
}
