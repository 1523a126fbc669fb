package expr

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func timeFunctions() []function {
	return []function{
		{usage: "time(x[, layout[, zone]])", takes: "v|tt", gives: field.String, prepare: readTime},
		{usage: "make_time(year, month, day[, hour, minute, second])", takes: "iii|iin", gives: field.String, apply: makeTime},
		{usage: "date_trunc(unit, t[, zone])", takes: "td|t", gives: field.String, prepare: dateTrunc},
		{usage: "format_time(t, layout[, zone])", takes: "dt|t", gives: field.String, prepare: formatTime},
		{usage: "epoch(t)", takes: "d", gives: field.Number, apply: epoch},
		{usage: "year(t[, zone])", takes: "d|t", gives: field.Number, prepare: timePart(time.Time.Year)},
		{usage: "month(t[, zone])", takes: "d|t", gives: field.Number, prepare: timePart(func(t time.Time) int { return int(t.Month()) })},
		{usage: "day(t[, zone])", takes: "d|t", gives: field.Number, prepare: timePart(time.Time.Day)},
		{usage: "hour(t[, zone])", takes: "d|t", gives: field.Number, prepare: timePart(time.Time.Hour)},
		{usage: "minute(t[, zone])", takes: "d|t", gives: field.Number, prepare: timePart(time.Time.Minute)},
	}
}

// timeReader reads the times that texts are ordered by. Each side of a comparison has one.
type timeReader struct {
	// constant is the span of the last constant that was read, and value and ok what came of it.
	constant field.Span
	value    int64
	ok       bool
	iso      eventtime.ISOReader
}

func usualTimes() *eventtime.Parser {
	p, _ := eventtime.NewParser("", time.UTC) // only a layout can be wrong
	return p
}

// Time returns a text that starts with a date, YYYY-MM-DD, as nanoseconds since 1970.
func (b *Batch) Time(c *field.Cell) (int64, bool) { return b.times[0].dated(b, c) }

func (r *timeReader) dated(b *Batch, c *field.Cell) (int64, bool) {
	if !isText(*c) {
		return 0, false
	}
	if c.Span == r.constant {
		return r.value, r.ok
	}
	if t, ok := r.iso.Again(b.At(c.Span)); ok && c.Span.End() > b.constants {
		return t, true
	}
	text := b.Content(*c)
	if !startsWithDate(text) {
		return 0, false
	}
	t, ok := r.iso.Read(b.At(c.Span), text)
	if c.Span.End() <= b.constants {
		r.constant = c.Span
		r.value = t
		r.ok = ok
	}
	return t, ok
}

func startsWithDate(text []byte) bool {
	return len(text) >= len("2006-01-02") && text[4] == '-' && text[7] == '-'
}

func instant(nanoseconds int64) field.Cell { return field.Cell{Digits: nanoseconds, Form: formTime} }

// time returns a cell as a time, null or a fault. name is for messages.
func (b *Batch) time(c field.Cell, name string, parser *eventtime.Parser) field.Cell {
	if c.Form == formTime || c.Form == Fault || isNull(c) {
		return c
	}
	if c.Span == 0 {
		c = b.settled(c)
	}
	t, err := parser.Parse(b.JSON(&c))
	switch {
	case err == nil:
		if doubt := parser.Doubt(); doubt != "" {
			b.Out.Log(sdk.Warn, name+" "+inExpressions.Replace(doubt))
		}
		return instant(t)
	case isText(c) && isAbsence(b.content(c)):
		return null()
	}
	return b.fault(name + " " + inExpressions.Replace(err.Error()))
}

// inExpressions rewords a message that names the keys of a config.
var inExpressions = strings.NewReplacer("with time_layout", "with time(x, layout)", "with time_zone", "with time(x, layout, zone)",
	"time_layout", "the layout")

func asTime(o operand) term {
	parser := usualTimes()
	return &conversion{value: o.term, convert: func(b *Batch, c field.Cell) field.Cell { return b.time(c, o.source, parser) }}
}

func appendTime(dst []byte, nanoseconds int64) []byte {
	return append(eventtime.Append(append(dst, '"'), nanoseconds), '"')
}

func readTime(p *parser, operands []operand) apply {
	parsers := &memo[*eventtime.Parser]{make: func(layout, zoneName string) (*eventtime.Parser, error) {
		zone, err := eventtime.LoadZone(zoneName)
		if err != nil {
			return nil, err
		}
		return eventtime.NewParser(layout, zone)
	}}
	parsers.check(p, operands, 1, 2)
	return func(b *Batch, args []field.Cell) field.Cell {
		parser, err := parsers.get(b, args, 1, 2)
		if err != nil {
			return b.fault(err.Error())
		}
		return b.time(args[0], operands[0].source, parser)
	}
}

// inZone prepares a function of the time at one index of its arguments, in the zone at another.
func inZone(p *parser, operands []operand, timeAt, zoneAt int, f func(*Batch, time.Time, []field.Cell) field.Cell) apply {
	zones := &memo[*time.Location]{make: func(name, _ string) (*time.Location, error) { return eventtime.LoadZone(name) }}
	zones.check(p, operands, zoneAt, zoneAt+1)
	return func(b *Batch, args []field.Cell) field.Cell {
		zone := time.UTC
		if len(args) > zoneAt {
			var err error
			if zone, err = zones.get(b, args, zoneAt, zoneAt+1); err != nil {
				return b.fault(err.Error())
			}
		}
		return f(b, time.Unix(0, args[timeAt].Digits).In(zone), args)
	}
}

func timePart(part func(time.Time) int) func(*parser, []operand) apply {
	return func(p *parser, operands []operand) apply {
		return inZone(p, operands, 0, 1, func(_ *Batch, t time.Time, _ []field.Cell) field.Cell { return whole(part(t)) })
	}
}

func formatTime(p *parser, operands []operand) apply {
	formats := &memo[eventtime.Format]{make: func(layout, _ string) (eventtime.Format, error) { return eventtime.NewFormat(layout) }}
	formats.check(p, operands, 1, len(operands))
	write := inZone(p, operands, 0, 2, func(b *Batch, t time.Time, args []field.Cell) field.Cell {
		format, err := formats.get(b, args, 1, len(args))
		if err != nil {
			return b.fault(err.Error())
		}
		b.work = format.Append(b.work[:0], t.UnixNano(), t.Location())
		return b.quoted(stringOf(b.work))
	})
	if _, fixedZone := operands[len(operands)-1].constant(); !formats.fixed || !fixedZone || formats.last.HasFraction() {
		return write
	}
	return oncePerSecond(write)
}

// oncePerSecond takes a function that gives the same text for all times in a second, and spares it those that follow each other.
func oncePerSecond(write apply) apply {
	var second int64
	var text []byte
	var form field.Form
	return func(b *Batch, args []field.Cell) field.Cell {
		if text != nil && uint64(args[0].Digits-second) < 1e9 {
			start := len(b.text)
			b.text = wire.AppendPadded(b.text, text)
			return field.Cell{Span: b.since(start), Form: form}
		}
		c := write(b, args)
		if isText(c) {
			second = args[0].Digits - (args[0].Digits%1e9+1e9)%1e9
			text = append(slices.Grow(text[:0], wire.ShortSize), b.At(c.Span)...)
			form = c.Form
		}
		return c
	}
}

// timeUnits are those of date_trunc. The first have the lengths in clockUnits.
var (
	timeUnits  = []string{"microsecond", "millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year", "decade"}
	clockUnits = []time.Duration{time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour}
)

func findUnit(name, _ string) (int, error) {
	unit := slices.Index(timeUnits, strings.TrimSuffix(strings.ToLower(name), "s"))
	if unit < 0 {
		return 0, errors.New("unknown unit " + strconv.Quote(name) + "; the units are: " + strings.Join(timeUnits, ", "))
	}
	return unit, nil
}

func dateTrunc(p *parser, operands []operand) apply {
	units := &memo[int]{make: findUnit}
	units.check(p, operands, 0, len(operands))
	return inZone(p, operands, 1, 2, func(b *Batch, t time.Time, args []field.Cell) field.Cell {
		unit, err := units.get(b, args, 0, len(args))
		if err != nil {
			return b.fault(err.Error())
		}
		return instant(truncate(t, unit).UnixNano())
	})
}

func truncate(t time.Time, unit int) time.Time {
	if unit < len(clockUnits) {
		_, offset := t.Zone()
		length := int64(clockUnits[unit])
		past := (t.UnixNano() + int64(offset)*1e9) % length
		return t.Add(-time.Duration((past + length) % length))
	}
	year, month, day := t.Date()
	switch timeUnits[unit] {
	case "week":
		day -= int(t.Weekday()+6) % 7
	case "month":
		return startOfDay(year, month, 1, t.Location())
	case "quarter":
		return startOfDay(year, month-(month-1)%3, 1, t.Location())
	case "year":
		return startOfDay(year, time.January, 1, t.Location())
	case "decade":
		return startOfDay(year-year%10, time.January, 1, t.Location())
	}
	return startOfDay(year, month, day, t.Location())
}

// startOfDay allows for a clock change that skips midnight.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	t := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if t.Hour() > 12 {
		_, t = t.ZoneBounds()
	}
	return t
}

func epoch(b *Batch, args []field.Cell) field.Cell {
	seconds := shortest(field.Cell{Digits: args[0].Digits, Form: 9})
	if magnitude(seconds.Digits) < decimalBound {
		return seconds
	}
	return b.longCell(b.operand(0, seconds))
}

func makeTime(b *Batch, args []field.Cell) field.Cell {
	var parts [5]int
	for i, c := range args[:min(len(args), len(parts))] {
		parts[i] = int(max(-1, min(c.Digits, 1e4)))
	}
	seconds := 0.0
	if len(args) > len(parts) {
		seconds = b.float(args[len(parts)])
	}
	year, month, day, hour, minute := parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4]
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	clock := time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute + time.Duration(seconds*1e9+0.5)
	switch {
	case year < 1800 || year > 2199:
		return b.unreadable(args[0], "the year of make_time", "is not from 1800 to 2199")
	case date.Month() != month || date.Year() != year || hour < 0 || minute < 0 || minute > 59 || seconds < 0 || seconds >= 60 || clock > 24*time.Hour:
		texts := make([]string, len(args))
		for i := range args {
			texts[i] = string(b.JSON(&args[i]))
		}
		return b.fault("make_time(" + strings.Join(texts, ", ") + ") is no time of the calendar")
	}
	return instant(date.Add(clock).UnixNano())
}
