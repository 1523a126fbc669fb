package strict

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/spelling"
)

// Duration is a length of time that is not negative, written with a unit: "200ms", "1h30m", "7d".
type Duration time.Duration

// String returns the text form.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	rest, days := strings.ReplaceAll(string(text), " ", ""), 0.0
	if parts := leadingDays.FindStringSubmatch(rest); parts != nil {
		days, _ = strconv.ParseFloat(parts[1], 64)
		rest = "0s" + parts[2]
	}
	parsed, err := time.ParseDuration(rest)
	extra := days * float64(24*time.Hour)
	switch {
	case err != nil, days > 0 && extra+float64(parsed) >= math.MaxInt64:
		return fmt.Errorf("%q is not a duration such as 200ms, 30s, 5m or 1h", spelling.Excerpt(text))
	case parsed < 0:
		return fmt.Errorf("%q is negative", spelling.Excerpt(text))
	}
	*d = Duration(parsed + time.Duration(extra))
	return nil
}

// Size is a number of bytes, written bare or with a unit: 4096, "64MiB", "1.5GB".
type Size int64

var sizeUnits = []struct {
	name  string
	bytes int64
}{
	{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9},
	{"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
}

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s != 0 && int64(s)%unit.bytes == 0 {
			return strconv.FormatInt(int64(s)/unit.bytes, 10) + unit.name
		}
	}
	return "0B"
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?(?:[eE]\+?\d+)?) *([A-Za-z]*)$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	if parts := sizeText.FindStringSubmatch(string(text)); parts != nil {
		count, _ := strconv.ParseFloat(parts[1], 64)
		for _, unit := range sizeUnits {
			named := strings.EqualFold(parts[2], unit.name) || parts[2] == "" && unit.bytes == 1
			if total := count * float64(unit.bytes); named && total < math.MaxInt64 {
				*s = Size(math.Round(total))
				return nil
			}
		}
	}
	return fmt.Errorf("%q is not a size such as 4096, 512KiB, 64MiB or 2GB", spelling.Excerpt(text))
}
