package config

import (
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/sdk/field"
)

// MaxDuration keeps the arithmetic of windows within an int64 of nanoseconds.
const MaxDuration = 50 * 366 * 24 * time.Hour

// Duration returns a key's duration, or 0 if it is not set. It takes what
// time.ParseDuration does, after an optional number of days: 7d, 1d12h.
func (c *Config) Duration(key string) time.Duration {
	v := c.Value(key)
	if zero, ok := v.Float(); v.Kind() <= field.Null || ok && zero == 0 {
		return 0
	}
	d, ok := ParseDuration(Text(v))
	if !ok || d < 0 || d > MaxDuration {
		c.Want(key, "a duration with a unit, such as 500ms, 10s, 5m, 1h or 7d, of at most 50 years")
		return 0
	}
	return d
}

// Span is Duration, in nanoseconds, for a key that must be at least a millisecond if it is set.
func (c *Config) Span(key string) int64 {
	d := c.Duration(key)
	if c.Has(key) && d < time.Millisecond {
		c.Want(key, "1ms or more")
	}
	return int64(d)
}

// ParseDuration reads a duration as a config has it.
func ParseDuration(text string) (time.Duration, bool) {
	count, rest, found := strings.Cut(text, "d")
	if !found {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	days, err := strconv.ParseFloat(count, 64)
	if inRange := days >= 0 && days*24 <= MaxDuration.Hours(); err != nil || !inRange {
		return 0, false
	}
	d := time.Duration(days*24*60*60*1000+0.5) * time.Millisecond
	if rest == "" {
		return d, true
	}
	more, err := time.ParseDuration(rest)
	return d + more, err == nil && more >= 0
}

// FormatDuration writes d as a config would.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
