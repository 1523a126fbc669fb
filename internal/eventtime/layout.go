package eventtime

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// layout is a form of time that the user has named.
type layout interface {
	read(text string) (reading, error)
}

var errMisfit = errors.New("does not fit its layout")

func noYear(given string) error {
	return fmt.Errorf(`%q is not a layout with a year in it, such as "%%d/%%m/%%Y %%H:%%M:%%S" or `+
		`"02/01/2006 15:04:05", nor one of unix, unix_ms, unix_us, unix_ns and excel`, given)
}

// readingOf takes apart a time that was parsed with UTC as its default zone.
func readingOf(t time.Time, hasOffset bool) reading {
	r := reading{seconds: t.Unix(), nanos: int64(t.Nanosecond()), zoned: hasOffset}
	if !hasOffset && t.Location() != time.UTC {
		var offset int
		r.zoneName, offset = t.Zone()
		r.seconds += int64(offset)
	}
	return r
}

// goLayout is in Go's notation.
type goLayout struct {
	text               string
	hasOffset, hasName bool
}

func newGoLayout(given string) (layout, error) {
	sample := time.Date(2089, time.November, 27, 22, 46, 53, 0, time.UTC)
	text := sample.Format(given)
	if t, err := time.Parse(given, text); err != nil || t.Year()%100 != sample.Year()%100 {
		return nil, noYear(given)
	}
	text = strings.ReplaceAll(text, "Nov", "11")
	for i, digits := range []string{"89", "11", "27", "22", "46", "53"} {
		if strings.Count(text, digits) > 1 {
			return nil, fmt.Errorf("%q has the %s twice; Go's notation writes the very time 2006-01-02 15:04:05", given, partNames[i])
		}
	}
	return goLayout{given, strings.Contains(given, "Z07") || strings.Contains(given, "-07"), strings.Contains(given, "MST")}, nil
}

func (l goLayout) read(text string) (reading, error) {
	t, err := time.ParseInLocation(l.text, text, time.UTC)
	if err != nil {
		return reading{}, errMisfit
	}
	return readingOf(t, l.hasOffset || l.hasName && t.Location() == time.UTC), nil
}

// excelLayout reads a spreadsheet's serial numbers: days since the end of 1899, on a local clock.
type excelLayout struct{}

func (excelLayout) read(text string) (reading, error) {
	const daysTo1970, falseLeapDay, tooMany = 25569, 60, 1e6
	text = strings.Replace(text, ",", ".", 1)
	days, err := strconv.ParseFloat(text, 64)
	if err != nil || !(days >= 1) {
		return reading{}, errMisfit
	}
	if days >= tooMany {
		return reading{}, errRange
	}
	if days < falseLeapDay { // spreadsheets count a 29 February 1900
		days++
	}
	// A third of a day has no exact digits, so take the roundest time that would be written with these.
	_, decimals, _ := strings.Cut(strconv.FormatFloat(days, 'f', -1, 64), ".")
	millis := (days - daysTo1970) * secondsPerDay * 1e3
	doubt := math.Pow10(-len(decimals)) * secondsPerDay * 1e3 / 2
	for _, step := range []float64{60e3, 1e3, 1} {
		if rounded := math.Round(millis/step) * step; math.Abs(rounded-millis) <= max(doubt, 0.5) {
			millis = rounded
			break
		}
	}
	return readingOf(time.UnixMilli(int64(millis)).UTC(), false), nil
}
