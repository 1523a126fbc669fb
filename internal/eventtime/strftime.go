package eventtime

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// The parts of a time, and the directives that give each.
var (
	partNames      = []string{"year", "month", "day", "hour", "minute", "second", "fraction", "offset", "zone", "week", "half of the day"}
	partDirectives = []string{"YyGgs", "mbBhjs", "dejs", "HkIls", "Ms", "Ss", "f", "z", "Z", "UWV", "pP"}
)

const otherDirectives = "aAuwCtn%"

// shorthands spells out what stands for several directives, and drops the flag that only writing needs.
var shorthands = strings.NewReplacer("%%", "%%",
	"%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%X", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p", "%D", "%m/%d/%y", "%x", "%m/%d/%y",
	"%c", "%a %b %e %H:%M:%S %Y", "%+", "%a %b %e %H:%M:%S %Z %Y", "%v", "%e-%b-%Y", "%:z", "%z", "%-", "%")

// strftimeLayout is in strftime's notation. Package timefmt reads it. This adds what
// that lacks: fractions that come and go or have nine digits, 24:00, and a check of the day.
type strftimeLayout struct {
	directives string
	// forms are the layout with and without a fraction, the last one that fitted first.
	forms []form
	// offset is that of a zone which the layout has as fixed text, if fixed.
	offset int64
	fixed  bool
}

type form struct {
	layout string
	// dayAsCentury reads the day where no calendar can change it. timefmt takes 30 February for a day in March.
	dayAsCentury string
	// point, if set, precedes a fraction that is longer than the six digits that timefmt takes.
	point string
}

func newStrftimeLayout(given string) (layout, error) {
	text := oneSpace(shorthands.Replace(given))
	l := new(strftimeLayout)
	tail := text
	for strings.Contains(tail, "%") {
		_, tail, _ = strings.Cut(tail, "%")
		if tail == "" || !strings.Contains(strings.Join(partDirectives, "")+otherDirectives, tail[:1]) {
			return nil, fmt.Errorf("unknown directive %.2q; the usual ones are %s", "%"+tail, "%Y %y %m %d %e %j %b %B %a %A %H %I %M %S %f %p %z %Z %F %T")
		}
		l.directives += tail[:1]
		tail = tail[1:]
	}
	if err := l.check(given); err != nil {
		return nil, err
	}
	if strings.ContainsAny(l.directives[len(l.directives)-1:], "MSfp") && !l.has("zZ") {
		l.offset, l.fixed = offsetOf(strings.TrimLeft(tail, ".0 "))
	}
	l.addForms(text)
	return l, nil
}

func (l *strftimeLayout) has(directives string) bool {
	return strings.ContainsAny(l.directives, directives)
}

// check refuses the slips that would read a wrong time, such as %m for %M.
func (l *strftimeLayout) check(given string) error {
	const hint = "%m is the month and %M the minute"
	for i, directives := range partDirectives {
		if first := strings.IndexAny(l.directives, directives); first != strings.LastIndexAny(l.directives, directives) {
			if partNames[i] == "month" || partNames[i] == "minute" {
				return fmt.Errorf("%q has the %s twice; %s", given, partNames[i], hint)
			}
			return fmt.Errorf("%q has the %s twice", given, partNames[i])
		}
	}
	switch {
	case !l.has("YyGgs"):
		return noYear(given)
	case l.has("de") && !l.has("mbBh"):
		return fmt.Errorf("%q has a day but no month; %s", given, hint)
	case l.has("M") && !l.has("HkIl"):
		return fmt.Errorf("%q has a minute but no hour; %s", given, hint)
	}
	return nil
}

func (l *strftimeLayout) addForms(text string) {
	add := func(layout, point string) {
		f := form{layout: layout, point: point}
		if l.has("de") {
			f.dayAsCentury = strings.NewReplacer("%%", "%%", "%d", "%C", "%e", "%C").Replace(layout)
		}
		l.forms = append(l.forms, f)
	}
	add(text, "")
	if at := strings.Index(text, "%f"); at > 0 && strings.ContainsAny(text[at-1:at], ".,:") {
		add(text, text[at-1:at])
		text = text[:at-1] + text[at+2:]
		add(text, "")
	}
	if strings.Contains(text, "%S") && !strings.Contains(text, "%f") {
		for _, point := range []string{".", ","} {
			add(strings.Replace(text, "%S", "%S"+point+"%f", 1), "")
			add(strings.Replace(text, "%S", "%S"+point+"%f", 1), point)
		}
	}
}

// oneSpace makes each run of spaces one, so that padding does not matter.
func oneSpace(text string) string {
	if !strings.Contains(text, "  ") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

func (l *strftimeLayout) read(text string) (reading, error) {
	text = oneSpace(text)
	r, ok := l.readAnyForm(text)
	if at := strings.Index(text, "24:00"); !ok && at >= 0 {
		r, ok = l.readAnyForm(text[:at] + "00" + text[at+2:])
		r.seconds += secondsPerDay
		ok = ok && r.seconds%60 == 0 && r.nanos == 0
	}
	if !ok {
		return r, errMisfit
	}
	if l.fixed {
		r.seconds -= l.offset
		r.zoned = true
	}
	return r, nil
}

func (l *strftimeLayout) readAnyForm(text string) (reading, bool) {
	for i, f := range l.forms {
		fitted, nanos := shorten(text, f.point)
		t, err := timefmt.ParseInLocation(fitted, f.layout, time.UTC)
		if err != nil {
			continue
		}
		if i > 0 { // A failure costs several times a success.
			l.forms = slices.Insert(slices.Delete(l.forms, i, i+1), 0, f)
		}
		r := readingOf(t, l.has("zs") || l.has("Z") && t.Location() == time.UTC)
		r.nanos += nanos
		r.noDay = f.overflows(fitted, t) || l.has("j") && t.YearDay() == 1 && strings.Contains(fitted, "366") && !strings.Contains(fitted, "001")
		return r, true
	}
	return reading{}, false
}

// shorten cuts a fraction after a point to six digits, and returns the nanoseconds cut off.
func shorten(text, point string) (short string, nanos int64) {
	for c := (cursor{text: text}); point != "" && !c.done(); {
		if !c.pass(point) {
			c.at++
		} else if start := c.at; c.atDigit() {
			if billionths := c.fraction(); c.at-start > 6 {
				return text[:start+6] + text[c.at:], billionths % 1e3
			}
		}
	}
	return text, 0
}

// overflows reports whether text, which was read as t, has a day past the end of its month.
func (f form) overflows(text string, t time.Time) bool {
	const mostOver = 3
	if f.dayAsCentury == "" || t.Day() > mostOver {
		return false
	}
	probe, err := timefmt.ParseInLocation(text, f.dayAsCentury, time.UTC)
	day := probe.Year() / 100
	// A leap second at the end of a month also leads into the next.
	return err == nil && day > mostOver && probe.Day() == 1
}
