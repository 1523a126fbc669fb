// Package aggregate is the two stages of the built-in of that name. The
// partial, which is stateless, sums up each batch by key and span of windows.
// The merge adds those cells into windows, and emits a window when it closes.
package aggregate

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/operators/internal/spelling"
	"github.com/weir/weir/sdk/field"
)

type function int

const (
	countOf function = iota
	sumOf
	avgOf
	minOf
	maxOf
)

var functionNames = []string{"count", "sum", "avg", "min", "max"}

// query is a checked config.
type query struct {
	by       []field.Path
	measures []measure
	values   []value
	labels   row.Labels // of the keys, the values and the window's bounds
	windows  windowing
	time     field.Path // nil for arrival time
}

// measure is a field that one value or more is made from.
type measure struct {
	path     field.Path
	extremes bool // whether min or max is wanted
}

type value struct {
	name     string
	function function
	measure  int // unused by count
}

func parseConfig(text []byte) *config.Config {
	return config.Parse(text, "by", "values", "window", "slide", "time", "lateness", "time_layout", "time_zone", "max_ahead")
}

func parseQuery(c *config.Config) *query {
	q := new(query)
	for _, name := range c.Strings("by") {
		path, err := fields.ParsePath(name)
		c.Check("by", err)
		c.Check("by", q.labels.Add(strings.Join(path, ".")))
		q.by = append(q.by, path)
	}
	for _, entry := range c.Entries("values", "{n: count(), co: avg(CO)}") {
		c.Check("values."+entry.Name, q.addValue(entry))
		c.Check("values", q.labels.Add(entry.Name))
	}
	needs(c, "window", "slide", "time", "lateness")
	needs(c, "time", "lateness", "time_layout", "time_zone", "max_ahead")
	if c.Has("window") {
		q.windows = parseWindows(c)
		c.Check("window", errors.Join(q.labels.Add("window_start"), q.labels.Add("window_end")))
	}
	if c.Has("time") {
		var err error
		q.time, err = fields.ParsePath(c.String("time"))
		c.Check("time", err)
	}
	return q
}

// needs refuses any of the keys that is set without the needed one.
func needs(c *config.Config, needed string, keys ...string) {
	for _, key := range keys {
		if c.Has(key) && !c.Has(needed) {
			c.Fail(key, "means nothing unless "+strconv.Quote(needed)+" is set")
		}
	}
}

func parseWindows(c *config.Config) windowing {
	size, slide := duration(c, "window"), duration(c, "slide")
	if !c.Has("slide") {
		slide = size
	}
	switch {
	case size < time.Millisecond:
		c.Want("window", "1ms or more")
	case slide < time.Millisecond || slide > size:
		c.Want("slide", "from 1ms to the length of the window")
	case size/slide > maxOverlap:
		c.Fail("slide", "would put each record in more than "+strconv.Itoa(maxOverlap)+" windows")
	}
	return windowing{size: int64(size), slide: int64(slide), lateness: int64(duration(c, "lateness"))}
}

func (q *query) addValue(entry config.Entry) error {
	name, argument, opened := strings.Cut(config.Text(entry.Value), "(")
	argument, closed := strings.CutSuffix(strings.TrimSpace(argument), ")")
	if !opened || !closed {
		return errors.New("must be count(), sum(f), avg(f), min(f) or max(f) of a field f, not " + spelling.Excerpt(entry.Value))
	}
	name, argument = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(argument)
	v := value{name: entry.Name, function: function(slices.Index(functionNames, name))}
	switch {
	case v.function < 0:
		return unknownFunction(name)
	case v.function == countOf && argument != "" && argument != "*":
		return errors.New("count() counts records and takes no field; to count only some, filter them first")
	case v.function != countOf:
		path, err := parseArgument(name, argument)
		if err != nil {
			return err
		}
		v.measure = q.addMeasure(path, v.function >= minOf)
	}
	q.values = append(q.values, v)
	return nil
}

func unknownFunction(name string) error {
	nearest := spelling.Nearest(name, functionNames)
	if name == "mean" || name == "average" {
		nearest = "avg"
	}
	return errors.New("unknown function " + strconv.Quote(name) + "; did you mean " + strconv.Quote(nearest) +
		"? The functions are: " + strings.Join(functionNames, ", "))
}

func parseArgument(function, argument string) (field.Path, error) {
	if argument == "" {
		return nil, errors.New(function + " needs a field, as in " + function + "(price)")
	}
	if !strings.Contains(argument, "`") && (strings.ContainsAny(argument, "*+/,") || strings.Contains(argument, " - ")) {
		return nil, errors.New(function + " takes one field: do arithmetic in a select stage first, or put an odd name in backquotes")
	}
	return fields.ParsePath(argument)
}

func (q *query) addMeasure(path field.Path, extremes bool) int {
	i := slices.IndexFunc(q.measures, func(m measure) bool { return slices.Equal(m.path, path) })
	if i < 0 {
		i, q.measures = len(q.measures), append(q.measures, measure{path: path})
	}
	q.measures[i].extremes = q.measures[i].extremes || extremes
	return i
}
