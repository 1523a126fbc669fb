// Package eventtime reads and writes the times that records carry. It runs both
// in the built-ins and in a host, which merges inputs by them.
package eventtime

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk/field"
)

// Times lie in the years 1800 to 2199, which leaves room for windows in an int64 of nanoseconds.
const (
	minSeconds = -5364662400
	maxSeconds = 7258118400
)

var (
	errMissing = errors.New("is missing")
	errRange   = errors.New("is not within the years 1800 to 2199")
	errNoDay   = errors.New("names a day that the calendar does not have")
	errUnknown = errors.New("is not a time in a known form (such as RFC 3339, 5 Mar 2024 15:04, or a number since the epoch); " +
		"say what form it has with time_layout")
	errAmbiguous = errors.New("may have the day or the month first; " +
		`say which with time_layout, such as "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"`)
)

// Parser reads times of one form.
type Parser struct {
	given  string // time_layout as the user wrote it
	layout layout // nil accepts the usual spellings
	unit   int    // of numbers, as a power of ten of nanoseconds, or guessUnit
	zone   zone
	last   recent
	// doubted has the kinds of doubt met so far, and untold those that Doubt has yet to give.
	doubted doubt
	untold  []string
}

// NewParser returns a parser for a layout, which may be "". location is that of times that name no zone.
func NewParser(given string, location *time.Location) (*Parser, error) {
	p := &Parser{given: given, unit: unitNamed(given), zone: zone{location: location}}
	var err error
	switch {
	case given == "" || p.unit != guessUnit:
	case given == "excel":
		p.layout = excelLayout{}
	case strings.Contains(given, "%"):
		p.layout, err = newStrftimeLayout(given)
	default:
		p.layout, err = newGoLayout(given)
	}
	return p, err
}

// Parse returns v in nanoseconds since the Unix epoch. An error's text follows the field's name.
func (p *Parser) Parse(v field.Value) (int64, error) {
	if t, ok := p.last.again(v); ok {
		return t, nil
	}
	if p.layout == nil {
		if n, scale, ok := v.Decimal(); ok && scale == 0 && p.plain(n, n) {
			if t, ok := p.wholeEpoch(n); ok {
				return t, nil
			}
		}
	}
	if v.Kind() <= field.Null {
		return 0, errMissing
	}
	t, err := p.parse(v)
	if err != nil {
		return 0, errors.New(holding(v, err.Error()))
	}
	return t, nil
}

// Again is Parse for a text that differs from the last only in its seconds. It reports false for any other.
func (p *Parser) Again(v field.Value) (nanos int64, ok bool) { return p.last.again(v) }

func holding(v field.Value, what string) string {
	return "holds " + spelling.Excerpt(v) + ", which " + what
}

func (p *Parser) parse(v field.Value) (int64, error) {
	text, isText := v.Text()
	if !isText {
		text = v
	}
	s := strings.TrimSpace(stringOf(text))
	if p.layout != nil {
		r, err := p.layout.read(s)
		if errors.Is(err, errMisfit) {
			return 0, fmt.Errorf("does not fit time_layout %q", p.given)
		} else if err != nil {
			return 0, err
		}
		return p.place(r, v)
	}
	if isText && p.unit == guessUnit {
		if r, ok := yearFirst(s); ok {
			t, err := p.place(r, v)
			if err == nil {
				p.last.remember(v, t)
			}
			return t, err
		}
		if r, ok := yearLast(s); ok {
			return p.place(r, v)
		}
	}
	if number := field.Parse(text); number.Kind() == field.Number {
		return p.number(number)
	}
	return 0, p.diagnose(s)
}

// reading is a time as it was written.
type reading struct {
	// seconds is since the epoch, as if it were in UTC.
	seconds, nanos int64
	// zoned says that it came with its offset, which is taken off already.
	zoned bool
	// zoneName is an abbreviation such as CET.
	zoneName string
	// noDay says that its day is past the end of its month.
	noDay bool
}

// place finds the instant that v, which was read as r, stands for.
func (p *Parser) place(r reading, v field.Value) (int64, error) {
	switch {
	case r.noDay:
		return 0, errNoDay
	case r.zoned || r.zoneName == "UTC" || r.zoneName == "GMT":
	case r.zoneName != "":
		var known bool
		r.seconds, known = p.zone.named(r.seconds, r.zoneName)
		if !known {
			return 0, errors.New("is in the zone " + r.zoneName + "; say where that is with time_zone")
		}
	default:
		var kind doubt
		r.seconds, kind = p.zone.instant(r.seconds)
		p.note(kind, v)
	}
	if !inRange(r.seconds) {
		return 0, errRange
	}
	return r.seconds*1e9 + r.nanos, nil
}

func inRange(seconds int64) bool { return seconds >= minSeconds && seconds < maxSeconds }

// diagnose says why s is not a time.
func (p *Parser) diagnose(s string) error {
	if p.unit != guessUnit {
		return errors.New("is not a number, as time_layout " + p.given + " requires")
	}
	c := cursor{text: s}
	c.number(1, 2)
	if c.skip("/.-") {
		c.number(1, 2)
		if c.skip("/.-") && !c.failed {
			return errAmbiguous
		}
	}
	return errUnknown
}

// ISO reads a time that starts with its year, and is in UTC unless it gives an offset.
func ISO(text []byte) (nanos int64, ok bool) {
	r, ok := yearFirst(stringOf(text))
	return r.seconds*1e9 + r.nanos, ok && !r.noDay && r.zoneName == "" && inRange(r.seconds)
}

func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
