package keyed

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/weir/weir/sdk/field"
)

const (
	// maxZeros is the most that the spelling of a number writes out.
	maxZeros = 40
	zeros    = "0000000000000000000000000000000000000000"
	// maxExponentDigits bounds an exponent that is worked with. A number with a longer one stays as it is.
	maxExponentDigits = 9
	hex               = "0123456789abcdef"
)

// AppendCanonical adds the one spelling that equal JSON values share, and null for a missing one.
// Checkpoints depend on it, so it must never change.
func AppendCanonical(dst []byte, v field.Value) []byte {
	switch v.Kind() {
	case field.Missing:
		return append(dst, "null"...)
	case field.String:
		return appendString(dst, v)
	case field.Number:
		return appendNumber(dst, v)
	case field.Array:
		return appendArray(dst, v)
	case field.Object:
		return appendObject(dst, v)
	default:
		return append(dst, v...)
	}
}

func appendString(dst []byte, v field.Value) []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return append(dst, v...)
	}
	var room [64]byte
	dst = append(dst, '"')
	for _, c := range v.AppendText(room[:0]) {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func appendNumber(dst []byte, v field.Value) []byte {
	var room [32]byte
	digits, exponent, ok := significant(room[:0], v)
	switch {
	case len(digits) == 0:
		return append(dst, '0')
	case !ok:
		return append(dst, v...)
	case v[0] == '-':
		dst = append(dst, '-')
	}
	switch whole := len(digits) + exponent; {
	case exponent > maxZeros || whole < -maxZeros:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(exponent), 10)
	case exponent >= 0:
		return append(append(dst, digits...), zeros[:exponent]...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-whole]...), digits...)
	}
}

// significant returns a number's digits with no zeros at either end, and the power of ten that goes with them.
func significant(digits []byte, v field.Value) (_ []byte, exponent int, ok bool) {
	fraction := false
	for i, c := range v {
		if c|0x20 == 'e' {
			if len(bytes.TrimLeft(v[i+1:], "+-0")) > maxExponentDigits {
				return digits, 0, false
			}
			written, _ := strconv.Atoi(string(v[i+1:])) // It is valid, and short.
			exponent += written
			break
		}
		if fraction {
			exponent--
		}
		if c == '.' {
			fraction = true
		} else if c > '0' || c == '0' && len(digits) > 0 {
			digits = append(digits, c)
		}
	}
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
		exponent++
	}
	return digits, exponent, true
}

func appendArray(dst []byte, v field.Value) []byte {
	dst = append(dst, '[')
	start := len(dst)
	for element := range v.Elements() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = AppendCanonical(dst, element)
	}
	return append(dst, ']')
}

// appendObject orders members by their names' canonical bytes. Of two with one name the last counts.
func appendObject(dst []byte, v field.Value) []byte {
	type member struct{ name, value field.Value }
	var members []member
	for name, value := range v.Members() {
		members = append(members, member{appendString(nil, name), value})
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	dst = append(dst, '{')
	start := len(dst)
	for i, m := range members {
		if i+1 < len(members) && bytes.Equal(m.name, members[i+1].name) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = AppendCanonical(append(append(dst, m.name...), ':'), m.value)
	}
	return append(dst, '}')
}
