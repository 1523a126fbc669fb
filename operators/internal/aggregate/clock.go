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
func (e *eventClock) read(b *expr.Batch, rows []uint8, heads *[field.Rows]cellHead, exactly bool) []uint8 {
	column, kept := e.expression.Eval(b), rows[:0]
	for _, r := range rows {
		c := &column[r]
		t := c.Digits * e.unit
		if c.Form != 0 || uint64(c.Digits-e.low) >= e.count {
			var err error
			if t, err = e.parse(b, c); err != nil {
				b.Reject(r, err.Error())
				continue
			}
		}
		if !exactly {
			t = e.pane.from
		}
		heads[r][cellTime] = t
		kept = append(kept, r)
	}
	return kept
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
