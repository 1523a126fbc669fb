// Package eventtime reads the times that records carry.
package eventtime

import (
	"errors"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/operators/internal/spelling"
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
	errUnknown = errors.New("is not a time in a known form (RFC 3339, 2006-01-02 15:04:05, or a number since the epoch); " +
		"say what form it has with time_layout")
	errAmbiguous = errors.New("may have the day or the month first; " +
		`say which with time_layout, such as "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"`)
)

// Parser reads times of one form.
type Parser struct {
	layout string // in Go's notation; "" accepts the usual forms
	given  string // the layout as the user wrote it
	unit   int    // of numbers, as a power of ten of nanoseconds, or guessUnit
	zone   *time.Location
	last   recent
}

// NewParser returns a parser for a layout, which may be "". zone is that of times that name none.
func NewParser(layout string, zone *time.Location) (*Parser, error) {
	p := &Parser{given: layout, unit: unitNamed(layout), zone: zone}
	if layout == "" || p.unit != guessUnit {
		return p, nil
	}
	var err error
	p.layout, err = goLayout(layout)
	return p, err
}

// Parse returns v in nanoseconds since the Unix epoch. An error's text follows the field's name.
func (p *Parser) Parse(v field.Value) (int64, error) {
	if t, ok := p.last.again(v); ok {
		return t, nil
	}
	if p.layout == "" {
		if digits, scale, ok := v.Decimal(); ok && scale == 0 {
			if t, ok := p.wholeEpoch(digits); ok {
				return t, nil
			}
		}
	}
	if v.Kind() <= field.Null {
		return 0, errMissing
	}
	t, err := p.parse(v)
	if err != nil {
		return 0, errors.New("holds " + spelling.Excerpt(v) + ", which " + err.Error())
	}
	return t, nil
}

func (p *Parser) parse(v field.Value) (int64, error) {
	text, isText := v.Text()
	if !isText {
		text = v
	}
	s := strings.TrimSpace(unsafe.String(unsafe.SliceData(text), len(text)))
	if p.layout != "" {
		return p.withLayout(s)
	}
	if isText && p.unit == guessUnit {
		if t, ok := p.iso(s); ok {
			p.last.remember(v, t)
			return t, nil
		}
	}
	if number := field.Parse(text); number.Kind() == field.Number {
		return p.epoch(number)
	}
	return 0, p.diagnose(s)
}

func (p *Parser) withLayout(s string) (int64, error) {
	t, err := time.ParseInLocation(p.layout, s, p.zone)
	if err != nil {
		return 0, errors.New("does not fit time_layout " + strconv.Quote(p.given))
	}
	// Package time takes the name of a zone that it does not know to mean UTC, even GMT+3.
	if name, _ := t.Zone(); t.Location() != p.zone && name != "UTC" && name != "GMT" && !hasOffset(p.layout) {
		return 0, errors.New("is in the zone " + name + "; say where that is with time_zone")
	}
	if !inRange(t.Unix()) {
		return 0, errRange
	}
	return t.UnixNano(), nil
}

func inRange(seconds int64) bool { return seconds >= minSeconds && seconds < maxSeconds }

// diagnose says why s is not a time.
func (p *Parser) diagnose(s string) error {
	if p.unit != guessUnit {
		return errors.New("is not a number, as time_layout " + p.given + " requires")
	}
	c := cursor{text: s}
	if year := c.number(4, 4); !c.failed && c.skip("-/") && (year < 1800 || year > 2199) {
		return errRange
	}
	c = cursor{text: s}
	if c.number(1, 2); c.skip("/.-") {
		if c.number(1, 2); c.skip("/.-") && !c.failed {
			return errAmbiguous
		}
	}
	return errUnknown
}
