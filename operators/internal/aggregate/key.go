package aggregate

import (
	"bytes"
	"strconv"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// A key is the JSON of each value to group by, or nothing for null, with keySeparator between them.
const keySeparator = 1

// maxZeros is the most that the plain spelling of a number writes out.
const maxZeros = 40

// keyPart splits the first value off a key.
func keyPart(key []byte) (part field.Value, rest []byte) {
	for i, c := range key {
		if c == keySeparator {
			return key[:i], key[i+1:]
		}
	}
	return key, nil
}

// oddlySpelt reports whether a value may have a plainer spelling than its text, which has size bytes.
func oddlySpelt(c *field.Cell, size int) bool {
	return c.Form < field.FormText || c.Form > 0 && c.Digits%10 == 0 || c.Form == 0 && c.Digits == 0 && size > 1
}

// appendPlainKey appends the one spelling that equal keys share.
func appendPlainKey(dst, key []byte, parts int) []byte {
	for i := range parts {
		if i > 0 {
			dst = append(dst, keySeparator)
		}
		var part field.Value
		part, key = keyPart(key)
		dst = appendPlain(dst, part)
	}
	return dst
}

func appendPlain(dst []byte, v field.Value) []byte {
	switch {
	case v.Kind() == field.Number:
		return appendPlainNumber(dst, v)
	case v.Kind() == field.String && bytes.IndexByte(v, '\\') >= 0:
		var room [64]byte
		text := v.AppendText(room[:0])
		for _, c := range text {
			if c < ' ' || c == '"' || c == '\\' {
				return field.AppendString(dst, text)
			}
		}
		return append(append(append(dst, '"'), text...), '"')
	default:
		return order.AppendCompact(dst, v)
	}
}

func appendPlainNumber(dst []byte, v field.Value) []byte {
	const zeros = "0000000000000000000000000000000000000000"
	var room [32]byte
	digits, exponent := order.AppendDigits(room[:0], v)
	if len(digits) == 0 {
		return append(dst, '0')
	}
	if v[0] == '-' {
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

// isPlainText reports whether the words of a key of one value are a string with no escapes.
func isPlainText(a, b int64) bool {
	const ones = 0x0101010101010101
	x, y := uint64(a)^'\\'*ones, uint64(b)^'\\'*ones
	return byte(a) == '"' && ((x-ones)&^x|(y-ones)&^y)&(0x80*ones) == 0
}

// appendSortKey appends bytes that sort as the key does.
func appendSortKey(dst, key []byte, parts int) []byte {
	for range parts - 1 {
		var part field.Value
		part, key = keyPart(key)
		dst = order.AppendKey(dst, part)
	}
	return order.AppendKey(dst, key)
}
