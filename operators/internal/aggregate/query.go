// Package aggregate is the built-ins aggregate and running, which have the same functions. Their first
// stage, which is stateless, turns records into cells, and folds together those that it can. Their second
// is keyed: it adds cells to the groups of windows, to sessions, or to what a key has had so far.
package aggregate

import (
	"errors"
	"time"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk"
)

// query is a config, checked but for its expressions.
type query struct {
	by       []string
	measures []measure
	values   []value
	slots    int        // in a cell
	rowWidth int        // in words
	labels   row.Labels // of the keys, the values and the window's bounds

	timing  envelope.Timing
	windows windowing
	empty   bool
	// gap ends a session, and every is the time between early rows. They are 0 if not set.
	gap, every int64
	// running is set for the built-in of that name.
	running bool
	// settings are those that saved state depends on.
	settings []kept.Setting

	key []byte // room for a key or a value
}

func parseConfig(text []byte) *config.Config {
	return config.Parse(text, append([]string{"by", "values", "window", "slide", "empty", "gap", "emit"}, envelope.TimeKeys...)...)
}

func newQuery(c *config.Config) *query {
	by := c.Strings("by")
	return &query{by: by, rowWidth: rowStates, key: make([]byte, 0, 64), settings: []kept.Setting{{Name: "by", Value: envelope.Labels(by)}}}
}

func parseQuery(c *config.Config) *query {
	q := newQuery(c)
	for _, name := range q.by {
		c.Check("by", q.labels.Add(envelope.Label(name)))
	}
	q.parseValues(c)
	q.empty = c.Bool("empty")
	q.gap = c.Span("gap")
	q.every = c.Span("emit")
	c.Needs("window", "slide", "empty")
	if q.empty && len(q.by) > 0 {
		c.Fail("empty", `cannot be used with "by", since a window with no records has no keys`)
	}
	if c.Has("gap") && c.Has("window") {
		c.Fail("gap", `cannot be used with "window", since each session is a window of its own`)
	}
	if c.Has("window") {
		q.windows = parseWindows(c, envelope.Zone(c))
	}
	if c.Has("gap") {
		q.timing = envelope.ParseTiming(c, "gap", q.gap)
	} else {
		q.timing = envelope.ParseTiming(c, "window", q.windows.length())
	}
	if q.timing.Length > 0 {
		c.Check("window", errors.Join(q.labels.Add("window_start"), q.labels.Add("window_end")))
	}
	if q.every > 0 && q.labels.Has("partial") {
		c.Fail("emit", `marks its rows with the field "partial", so give your own another name`)
	}
	q.settings = append(q.settings, q.windowSettings(c)...)
	return q
}

func (q *query) parseValues(c *config.Config) {
	for _, entry := range c.Entries("values", "{n: count(), co: avg(CO)}") {
		c.Check("values."+entry.Name, q.addValue(entry))
		c.Check("values", q.labels.Add(entry.Name))
	}
}

// windowSettings spells equal durations alike.
func (q *query) windowSettings(c *config.Config) []kept.Setting {
	spell := func(key string) string {
		text := config.Text(c.Value(key))
		if d, ok := config.ParseDuration(text); ok {
			return config.FormatDuration(d)
		}
		return text
	}
	window, slide := spell("window"), spell("slide")
	if q.gap > 0 {
		window = "session"
	}
	if slide == window {
		slide = ""
	}
	return []kept.Setting{{Name: "window", Value: window}, {Name: "slide", Value: slide}}
}

// singly reports whether each record goes to the second stage by itself, with its bytes.
func (q *query) singly(out *sdk.Output) bool {
	return q.running || q.gap > 0 || q.timing.MayBeLate(out)
}

// emitsEarly reports whether the clock has just passed a multiple of emit.
func (q *query) emitsEarly(out *sdk.Output) bool {
	const millisecond = int64(time.Millisecond)
	now := out.Clock() / millisecond * millisecond
	return q.every > 0 && !out.Stopped() && now/q.every != (now-int64(out.Keyed().Elapsed)*millisecond)/q.every
}

// checkInput refuses a query that would mislead about this kind of input.
func (q *query) checkInput(out *sdk.Output) error {
	for _, v := range q.values {
		if out.Sampled() && (v.function == distinctOf || v.function == approxDistinctOf) {
			return errors.New("values." + v.name + ": a sample cannot tell how many distinct values there were; " +
				"remove `shed`, or count them in an application of their own")
		}
	}
	return q.timing.CheckInput(out)
}
