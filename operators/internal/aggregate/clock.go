package aggregate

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

// eventClock reads the times of records.
type eventClock struct {
	windows    *windowing
	expression *expr.Expr
	parser     *eventtime.Parser
	subject    string
	maxAhead   int64
	// wall is set for make_time, which writes as UTC what the clocks of this zone showed.
	wall *time.Location

	pane pane // of the last record
	// The next time needs no parsing if it is one of the count whole numbers from
	// low on: times unit, they lie in that pane, and are not too far ahead.
	low, unit int64
	count     uint64
}

func newEventClock(c *config.Config, q *query, e *expr.Expr) *eventClock {
	clock := &eventClock{
		windows: &q.windows, expression: e, maxAhead: int64(defaultMaxAhead),
		subject: "the time field " + strconv.Quote(q.time) + " ",
	}
	if c.Value("max_ahead").Is("off") {
		clock.maxAhead = math.MaxInt64
	} else if c.Has("max_ahead") {
		clock.maxAhead = int64(duration(c, "max_ahead"))
	}
	if name, _, _ := expr.SplitCall(q.time); name == "make_time" {
		clock.wall = q.zone
	}
	var err error
	clock.parser, err = eventtime.NewParser(c.String("time_layout"), q.zone)
	c.Check("time_layout", err)
	return clock
}

// read gives each row its time if exactly, and otherwise the start of its pane.
// It sets aside those that have none, and returns the rest.
func (e *eventClock) read(b *expr.Batch, rows []uint8, heads []cellHead, exactly bool) []uint8 {
	column, kept := e.expression.Eval(b), rows[:0]
	for len(rows) > 0 {
		if n := e.readWholes(rows, column[:], heads, exactly); n > 0 {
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
			t = e.pane.from
		}
		heads[r][cellTime] = t
		kept = append(kept, r)
	}
	return kept
}

// readWholes takes rows for as long as their times need no parsing, and returns how many.
func (e *eventClock) readWholes(rows []uint8, column []field.Cell, heads []cellHead, exactly bool) int {
	low, count, unit, from := e.low, e.count, e.unit, e.pane.from
	if exactly {
		from = 0
	} else {
		unit = 0
	}
	for i, r := range rows {
		if column[r].Form != 0 || uint64(column[r].Digits-low) >= count {
			return i
		}
		heads[r][cellTime] = from + column[r].Digits*unit
	}
	return len(rows)
}

func (e *eventClock) parse(b *expr.Batch, c *field.Cell) (int64, error) {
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
		return 0, errors.New(e.subject + "holds " + formatTime(t) + ", which is more than " +
			formatDuration(time.Duration(e.maxAhead)) + " ahead of the clock; if that is right, raise max_ahead or set it to off")
	}
	if !e.pane.holds(t) {
		e.pane = e.windows.paneOf(t)
	}
	if c.Form == 0 {
		to := e.pane.to
		if ahead+(to-t) > e.maxAhead {
			to = t + (e.maxAhead - ahead)
		}
		var high int64
		e.low, high, e.unit = e.parser.Wholes(c.Digits, e.pane.from, to)
		e.count = uint64(max(high-e.low, 0))
	}
	return t, nil
}

func (e *eventClock) endBatch(out *sdk.Output) {
	e.count = 0 // the next batch has another clock
	for doubt := e.parser.Doubt(); doubt != ""; doubt = e.parser.Doubt() {
		out.Log(sdk.Warn, e.subject+doubt)
	}
}
