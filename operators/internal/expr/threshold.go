package expr

import "github.com/weir/weir/sdk/field"

// thresholds places a constant among the decimals of each scale, so that comparing with it takes one subtraction.
type thresholds struct {
	// A comparison holds for the digits from low to low + width, or if inverted is 1 for all others.
	ranges   [32]struct{ low, width int64 }
	inverted uint64
}

func newThresholds(constant field.Cell, accept outcomes) *thresholds {
	t := new(thresholds)
	if accept == unequal {
		accept = equal
		t.inverted = 1
	}
	for scale := range field.Form(maxScale + 1) {
		below, above := neighbours(constant, scale)
		low, high := above, below
		if accept&equal != 0 {
			low = below + 1
			high = above - 1
		}
		if accept&less != 0 {
			low = -2 * decimalBound
		}
		if accept&greater != 0 {
			high = 2 * decimalBound
		}
		if high < low { // no digits are that large
			low = 2 * decimalBound
			high = low
		}
		t.ranges[scale].low = low
		t.ranges[scale].width = high - low
	}
	return t
}

// neighbours returns the greatest digits at a scale that are less than c, and the least that are greater.
func neighbours(c field.Cell, scale field.Form) (below, above int64) {
	if scale >= c.Form {
		digits, fits := scaled(c.Digits, scale-c.Form)
		if !fits {
			digits = (c.Digits>>63 | 1) * decimalBound
		}
		return digits - 1, digits + 1
	}
	unit := powers[c.Form-scale]
	switch digits, rest := c.Digits/unit, c.Digits%unit; {
	case rest > 0:
		return digits, digits + 1
	case rest < 0:
		return digits - 1, digits
	default:
		return digits - 1, digits + 1
	}
}

// compare returns, in rest, the rows that it could not do.
func (t *thresholds) compare(rows []uint8, x, out *field.Column, rest *rowList) []uint8 {
	touch(x, x, out, rest)
	left, inverted := 0, t.inverted
	for _, row := range rows {
		if c := &x[row]; c.Form >= 0 {
			r := &t.ranges[c.Form&31]
			offset := c.Digits - r.low
			setBoolean(&out[row], uint64(offset|(r.width-offset))>>63^1^inverted)
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}
