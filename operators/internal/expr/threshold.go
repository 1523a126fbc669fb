package expr

import (
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// maxDigits is the most that field.Value.Decimal gives, and so bounds the scale too.
const maxDigits = 18

// threshold places a constant among the decimals of one scale, so that
// comparing a field with it is exact and takes no arithmetic.
type threshold struct {
	digits  int64    // the constant at that scale, cut off towards zero
	outcome outcomes // how those digits compare with the constant
}

func (t *threshold) compare(digits int64) outcomes {
	switch limit := t.digits; {
	case digits < limit:
		return less
	case digits > limit:
		return greater
	default:
		return t.outcome
	}
}

func newThresholds(constant field.Value) *[maxDigits + 1]threshold {
	var all [maxDigits + 1]threshold
	digits, exponent := order.AppendDigits(nil, constant)
	for scale := range all {
		t, whole := threshold{outcome: equal}, len(digits)+exponent+scale
		for i := range min(whole, maxDigits) {
			if t.digits *= 10; i < len(digits) {
				t.digits += int64(digits[i] - '0')
			}
		}
		if len(digits) > 0 && whole > maxDigits {
			t.digits = 1e18 // beyond any decimal
		} else if len(digits) > max(whole, 0) {
			t.outcome = less
		}
		if constant[0] == '-' {
			t = threshold{-t.digits, t.outcome.mirrored()}
		}
		all[scale] = t
	}
	return &all
}
