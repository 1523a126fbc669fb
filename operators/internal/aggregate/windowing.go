package aggregate

import (
	"sort"
	"strconv"
	"time"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/sdk/keyed"
)

const (
	// maxOverlap is the most windows that a record may be in.
	maxOverlap = 10_000
	// never is before any time, and any window.
	never = keyed.Never
	day   = int64(24 * time.Hour)
)

// unit is what windows are measured in. A tick is one of them, counted from the start of 1970.
type unit int

const (
	nanoseconds unit = iota
	days             // of the zone, so some have 23 or 25 hours
	months
)

// extent is a number of ticks, and the tick from which such stretches are counted.
type extent struct {
	unit          unit
	count, origin int64
}

var calendar = map[string]extent{
	"day": {days, 1, 0}, "week": {days, 7, -3}, // 1970 began on a Thursday
	"month": {months, 1, 0}, "year": {months, 12, 0},
}

// windowing numbers windows: the i-th covers size ticks from origin + i×slide.
// With a size of 0, window 0 is the whole input.
type windowing struct {
	unit                unit
	size, slide, origin int64
	zone                *time.Location
}

func parseWindows(c *config.Config, zone *time.Location) windowing {
	size := parseExtent(c, "window")
	slide := size
	if c.Has("slide") {
		slide = parseExtent(c, "slide")
	}
	switch {
	case size.unit == days && slide.unit == nanoseconds:
		size = extent{count: size.count * day}
	case size.unit == nanoseconds && slide.unit == days:
		slide = extent{count: slide.count * day}
	}
	shortest := int64(1)
	if size.unit == nanoseconds {
		shortest = int64(time.Millisecond)
	}
	switch {
	case size.count < shortest:
		c.Want("window", "1ms or more")
	case size.unit == months && slide.unit != months:
		c.Want("slide", "month, for a window of calendar months")
	case slide.unit != size.unit || slide.count < shortest || slide.count > size.count:
		c.Want("slide", "from 1ms to the length of the window")
	case size.count/slide.count > maxOverlap:
		c.Fail("slide", "would put each record in more than "+strconv.Itoa(maxOverlap)+" windows")
	}
	return windowing{unit: size.unit, size: size.count, slide: slide.count, origin: slide.origin, zone: zone}
}

func parseExtent(c *config.Config, key string) extent {
	text := config.Text(c.Value(key))
	if e, ok := calendar[text]; ok {
		return e
	}
	if _, ok := config.ParseDuration(text); !ok {
		c.Want(key, "a duration with a unit, such as 500ms, 10s, 5m, 1h or 7d, or one of day, week, month and year")
	}
	length := int64(c.Duration(key))
	if length > 0 && length%day == 0 {
		return extent{unit: days, count: length / day}
	}
	return extent{count: length}
}

// length is about that of a window, in nanoseconds.
func (w *windowing) length() int64 {
	return w.size * [...]int64{nanoseconds: 1, days: day, months: 31 * day}[w.unit]
}

func floorDiv(a, b int64) int64 {
	q := a / b
	return q + (a-q*b)>>63
}

// tick returns the one that holds t.
func (w *windowing) tick(t int64) int64 {
	if w.unit == nanoseconds {
		return t
	}
	tick := w.shown(t)
	if t >= w.timeOf(tick+1) { // the clocks went back over midnight
		tick++
	}
	return tick
}

// shown returns the day or month that the zone's clocks show at t.
func (w *windowing) shown(t int64) int64 {
	local := time.Unix(0, t).In(w.zone)
	if w.unit == months {
		year, month, _ := local.Date()
		return int64(year-1970)*12 + int64(month-1)
	}
	_, offset := local.Zone()
	return floorDiv(t+int64(offset)*int64(time.Second), day)
}

// timeOf returns the first instant of a tick.
func (w *windowing) timeOf(tick int64) int64 {
	var midnight int64
	switch w.unit {
	case nanoseconds:
		return tick
	case days:
		midnight = time.Date(1970, time.January, 1+int(tick), 0, 0, 0, 0, w.zone).UnixNano()
	case months:
		midnight = time.Date(1970, time.January+time.Month(tick), 1, 0, 0, 0, 0, w.zone).UnixNano()
	}
	if w.shown(midnight) == tick && w.shown(midnight-1) < tick {
		return midnight
	}
	// A change of the clocks skipped midnight, or repeated it.
	at := func(second int) int64 { return midnight - day + int64(second)*int64(time.Second) }
	return at(sort.Search(2*24*60*60, func(second int) bool { return w.shown(at(second)) >= tick }))
}

func (w *windowing) start(number int64) int64 { return w.timeOf(w.origin + number*w.slide) }

func (w *windowing) end(number int64) int64 { return w.timeOf(w.origin + number*w.slide + w.size) }

// first is the earliest window that ends after t.
func (w *windowing) first(t int64) int64 { return floorDiv(w.tick(t)-w.origin-w.size, w.slide) + 1 }

// pane is a stretch of time [from, to) that lies in the same windows throughout.
type pane struct {
	from, to    int64
	first, last int64
	firstEnd    int64
}

func (p *pane) holds(t int64) bool { return uint64(t-p.from) < uint64(p.to-p.from) }

func (w *windowing) paneOf(t int64) pane {
	tick := w.tick(t) - w.origin
	first, last := floorDiv(tick-w.size, w.slide)+1, floorDiv(tick, w.slide)
	lastStart, firstEnd := w.origin+last*w.slide, w.origin+first*w.slide+w.size
	return pane{
		from: w.timeOf(max(lastStart, firstEnd-w.slide)), to: w.timeOf(min(lastStart+w.slide, firstEnd)),
		first: first, last: last, firstEnd: w.timeOf(firstEnd),
	}
}

// surprise says how a window is aligned, if that is not how its config reads.
func (w *windowing) surprise(number int64) string {
	_, offset := time.Unix(0, w.start(number)).In(w.zone).Zone()
	switch {
	case w.unit == days && w.slide == 7 && w.origin == 0:
		return "windows of 7d start on Thursdays, as 1970 did; for weeks from Monday write `week`"
	case w.unit == nanoseconds && day%w.slide == 0 && int64(offset)*int64(time.Second)%w.slide != 0:
		return "windows shorter than a day are counted from midnight in UTC, not in `time_zone`"
	default:
		return ""
	}
}
