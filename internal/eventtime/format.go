package eventtime

import (
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// Append adds a time, in nanoseconds since the Unix epoch, as RFC 3339 in UTC.
func Append(dst []byte, nanos int64) []byte {
	return time.Unix(0, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
}

// Format writes times in a layout, in strftime's notation or Go's.
type Format struct {
	layout   string
	strftime bool
}

// NewFormat checks a layout.
func NewFormat(layout string) (Format, error) {
	f := Format{layout, strings.Contains(layout, "%")}
	// Both libraries copy what they do not know.
	sample := time.Date(2089, time.November, 27, 22, 46, 53, 0, time.UTC)
	if !f.strftime && sample.Format(layout) == layout {
		return f, fmt.Errorf("%q has no part of a time in it; write a layout such as %q", layout, "%Y-%m-%d %H:%M")
	}
	if _, unknown, found := strings.Cut(timefmt.Format(sample, strings.ReplaceAll(layout, "%%", "")), "%"); found {
		return f, fmt.Errorf("unknown directive %.2q in %q", "%"+unknown, layout)
	}
	return f, nil
}

// HasFraction reports whether the layout shows parts of a second.
func (f Format) HasFraction() bool {
	return string(f.Append(nil, 0, time.UTC)) != string(f.Append(nil, 1e9-1, time.UTC))
}

// Append adds a time, in nanoseconds since the Unix epoch, as the clocks of a zone show it.
func (f Format) Append(dst []byte, nanos int64, location *time.Location) []byte {
	t := time.Unix(0, nanos).In(location)
	if f.strftime {
		return timefmt.AppendFormat(dst, t, f.layout)
	}
	return t.AppendFormat(dst, f.layout)
}
