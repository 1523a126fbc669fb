package console

import (
	"fmt"
	"math"
	"strconv"
)

// Count writes 1234567 as 1,234,567.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Rate writes records a second.
func Rate(perSecond float64) string { return Count(int64(math.Round(perSecond))) + "/s" }

// Seconds writes a time to three digits, in the unit that suits it.
func Seconds(s float64) string {
	switch {
	case s == 0:
		return "-"
	case s < 999.5e-9:
		return fmt.Sprintf("%.3g ns", s*1e9)
	case s < 999.5e-6:
		return fmt.Sprintf("%.3g µs", s*1e6)
	case s < 999.5e-3:
		return fmt.Sprintf("%.3g ms", s*1e3)
	case s < 100:
		return fmt.Sprintf("%.3g s", s)
	}
	return fmt.Sprintf("%.0f s", s)
}

// Percent writes a fraction.
func Percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// Size writes a number of bytes to about three digits.
func Size(bytes int64) string {
	n, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB"}
	for ; n >= 1024 && len(units) > 1; units = units[1:] {
		n /= 1024
	}
	if n >= 100 {
		return fmt.Sprintf("%.0f %s", n, units[0])
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}
