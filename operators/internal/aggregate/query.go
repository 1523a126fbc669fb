// Package aggregate is the two stages of the built-in of that name. The partial,
// which is stateless, turns records into cells, and folds together those that it
// can. The merge adds cells to the groups of windows, and emits a window when it closes.
package aggregate

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/watermark"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk"
)

const (
	defaultLateness = 5 * time.Second // or the window, if that is shorter
	defaultIdle     = time.Minute
)

// query is a config, checked but for its expressions.
type query struct {
	by       []string
	measures []measure
	values   []value
	slots    int        // in a cell
	rowWidth int        // in words
	labels   row.Labels // of the keys, the values and the window's bounds

	windows windowing
	zone    *time.Location
	empty   bool
	time    string // "" for arrival time
	// lateness is how long a window stays open after its end, and latenessGiven says that it is no default.
	lateness      int64
	latenessGiven bool
	rules         watermark.Rules
}

func parseConfig(text []byte) *config.Config {
	return config.Parse(text, "by", "values", "window", "slide", "empty", "time", "lateness", "idle", "time_layout", "time_zone", "max_ahead")
}

func parseQuery(c *config.Config) *query {
	q := &query{by: c.Strings("by"), rowWidth: rowStates, empty: c.Bool("empty"), time: c.String("time")}
	for _, name := range q.by {
		c.Check("by", q.labels.Add(labelOf(name)))
	}
	for _, entry := range c.Entries("values", "{n: count(), co: avg(CO)}") {
		c.Check("values."+entry.Name, q.addValue(entry))
		c.Check("values", q.labels.Add(entry.Name))
	}
	needs(c, "window", "slide", "empty", "time", "lateness", "idle", "time_zone")
	needs(c, "time", "lateness", "idle", "time_layout", "max_ahead")
	if c.Has("time") && q.time == "" {
		c.Want("time", "a field")
	}
	if q.empty && len(q.by) > 0 {
		c.Fail("empty", `cannot be used with "by", since a window with no records has no keys`)
	}
	var err error
	q.zone, err = eventtime.LoadZone(c.String("time_zone"))
	c.Check("time_zone", err)
	if c.Has("window") {
		q.windows = parseWindows(c, q.zone)
		c.Check("window", errors.Join(q.labels.Add("window_start"), q.labels.Add("window_end")))
	}
	if q.time != "" {
		q.parseWaiting(c)
	}
	return q
}

// labelOf names a key in a row: as written, without backquotes.
func labelOf(key string) string {
	if path, err := fieldpath.Parse(key); err == nil {
		return strings.Join(path, ".")
	}
	return strings.TrimSpace(key)
}

// needs refuses any of the keys that is set without the needed one.
func needs(c *config.Config, needed string, keys ...string) {
	for _, key := range keys {
		if c.Has(key) && !c.Has(needed) {
			c.Fail(key, "means nothing unless "+strconv.Quote(needed)+" is set")
		}
	}
}

func (q *query) parseWaiting(c *config.Config) {
	length := q.windows.length()
	q.lateness = min(int64(defaultLateness), length)
	q.latenessGiven = c.Has("lateness")
	if q.latenessGiven {
		q.lateness = int64(duration(c, "lateness"))
	}
	// A record in the very next window is never a jump.
	q.rules = watermark.Rules{Jump: min(2*length+q.lateness, 2*int64(maxDuration)), Skew: q.lateness, Idle: int64(defaultIdle)}
	if c.Has("idle") {
		q.rules.Idle = int64(duration(c, "idle"))
		q.rules.FollowClock = true
		if q.rules.Idle < int64(time.Millisecond) {
			c.Want("idle", "1ms or more")
		}
	}
}

// mayBeLate reports whether event time closes windows. Over a finite input it does only if asked to.
func (q *query) mayBeLate(out *sdk.Output) bool {
	return q.time != "" && (q.latenessGiven || !out.Finite())
}

// checkInput refuses a query that would mislead about this kind of input.
func (q *query) checkInput(out *sdk.Output) error {
	if q.windows.size > 0 && q.time == "" && out.Finite() {
		return errors.New("`window` needs `time`, the field that holds each record's time: " +
			"files are read all at once, so by the clock they would fall in one window")
	}
	for _, v := range q.values {
		if out.Sampled() && (v.function == distinctOf || v.function == approxDistinctOf) {
			return errors.New("values." + v.name + ": a sample cannot tell how many distinct values there were; " +
				"remove `shed`, or count them in an application of their own")
		}
	}
	return nil
}
