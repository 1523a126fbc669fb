package aggregate

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/sdk/field"
)

// defaultMaxAhead stops one wrong date from closing every window for years to come.
const defaultMaxAhead = 24 * time.Hour

// eventClock places the records of one batch in windows. It judges lateness by
// the times in this batch alone, and the merge by those of earlier batches:
// together that is the same as one pass over the whole input.
type eventClock struct {
	windows  windowing
	parser   *eventtime.Parser
	index    int // of the time field
	subject  string
	maxAhead int64

	latest int64
	late   int64

	pane pane // of the last record
	tag  int64
	// The next time needs no parsing if it is one of the count whole numbers from
	// low on: times unit, they lie in that pane, and are neither late nor too far ahead.
	low, unit int64
	count     uint64
}

func newEventClock(c *config.Config, q *query, index int) *eventClock {
	e := &eventClock{
		windows: q.windows, index: index, latest: never, maxAhead: int64(defaultMaxAhead),
		subject: "the time field " + strconv.Quote(fields.Format(q.time)) + " ",
	}
	if limit := c.Value("max_ahead"); limit.Is("off") {
		e.maxAhead = math.MaxInt64
	} else if c.Has("max_ahead") {
		e.maxAhead = int64(duration(c, "max_ahead"))
	}
	zone, err := eventtime.LoadZone(c.String("time_zone"))
	c.Check("time_zone", err)
	e.parser, err = eventtime.NewParser(c.String("time_layout"), zone)
	c.Check("time_layout", err)
	return e
}

// place returns the packed span of a record's open windows. It returns never
// if there are none, or with an error.
func (e *eventClock) place(v field.Value, now int64) (int64, error) {
	e.count = 0
	t, err := e.parser.Parse(v)
	if err != nil {
		return never, errors.New(e.subject + err.Error())
	}
	if t-now > e.maxAhead {
		return never, e.tooFarAhead(t)
	}
	if uint64(t-e.pane.from) >= uint64(e.pane.to-e.pane.from) {
		e.pane = e.windows.paneOf(t)
		e.tag = e.pane.span.pack()
	}
	if e.latest >= e.pane.closedAt {
		return e.placeLate(), nil
	}
	e.latest = max(e.latest, t)
	if v[0] != '"' {
		e.expectWholes(v, t-now, t)
	}
	return e.tag, nil
}

// expectWholes prepares for numbers like v, which is the time t and is this far ahead of the clock.
func (e *eventClock) expectWholes(v field.Value, ahead, t int64) {
	if n, scale, ok := v.Decimal(); ok && scale == 0 {
		to := e.pane.to
		if ahead+(to-t) > e.maxAhead {
			to = t + (e.maxAhead - ahead)
		}
		low, high, unit := e.parser.Wholes(n, e.pane.from, to)
		e.low, e.count, e.unit = low, uint64(max(high-low, 0)), unit
	}
}

func (e *eventClock) placeLate() int64 {
	e.late++
	open := span{first: e.windows.firstOpen(e.latest), last: e.pane.span.last, late: true}
	if open.first > open.last {
		return never
	}
	return open.pack()
}

func (e *eventClock) tooFarAhead(t int64) error {
	return errors.New(e.subject + "holds " + time.Unix(0, t).UTC().Format(time.RFC3339) + ", which is more than " +
		time.Duration(e.maxAhead).String() + " ahead of the clock; if that is right, raise max_ahead or set it to off")
}

func (e *eventClock) endBatch() (latest, late int64) {
	latest, late = e.latest, e.late
	e.latest, e.late, e.count = never, 0, 0
	return latest, late
}
