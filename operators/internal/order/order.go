// Package order compares JSON values exactly, however they are spelt.
package order

import (
	"bytes"

	"github.com/weir/weir/sdk/field"
)

// The first byte of a key. None is a byte that JSON text can start with.
const (
	tagNull = 1 + iota
	tagNegative
	tagZero
	tagPositive
	tagString
	tagOther
)

// maxExponent is where exponents saturate, far beyond any that means something.
const maxExponent = 1 << 30

// AppendKey appends bytes that are the same for equal values, and sort as the
// values do: null or missing, numbers, strings bytewise, then the rest by their
// text. Keys appended one after another sort by the first, then the second.
func AppendKey(dst []byte, v field.Value) []byte {
	switch v.Kind() {
	case field.Missing, field.Null:
		return append(dst, tagNull)
	case field.Number:
		return appendNumberKey(dst, v)
	case field.String:
		start := len(dst) + 1
		dst = v.AppendText(append(dst, tagString))
		if bytes.IndexByte(dst[start:], 0) >= 0 {
			dst = append(dst[:start], bytes.ReplaceAll(dst[start:], []byte{0}, []byte{0, 0xff})...)
		}
		return append(dst, 0, 0)
	default:
		return append(AppendCompact(append(dst, tagOther), v), 0)
	}
}

// TextKey turns a string with no escapes, which is all of dst from start on, into what AppendKey would append for it.
func TextKey(dst []byte, start int) []byte {
	dst[start] = tagString
	dst[len(dst)-1] = 0
	return append(dst, 0)
}

func appendNumberKey(dst []byte, v field.Value) []byte {
	start := len(dst)
	dst, exponent := AppendDigits(append(dst, tagPositive, 0, 0, 0, 0), v)
	count := len(dst) - start - 5
	if count == 0 {
		return append(dst[:start], tagZero)
	}
	size := uint32(exponent+count) + 1<<31
	dst[start+1], dst[start+2], dst[start+3], dst[start+4] = byte(size>>24), byte(size>>16), byte(size>>8), byte(size)
	dst = append(dst, 0)
	if v[0] == '-' {
		dst[start] = tagNegative
		for i := start + 1; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// AppendDigits appends the digits of a number, with no zeros at either end.
// Its magnitude is those digits × 10^exponent.
func AppendDigits(dst []byte, number field.Value) (_ []byte, exponent int) {
	start, fraction := len(dst), false
	for i, c := range number {
		if c|0x20 == 'e' {
			exponent += parseExponent(number[i+1:])
			break
		}
		if fraction {
			exponent--
		}
		if c == '.' {
			fraction = true
		} else if c > '0' || c == '0' && len(dst) > start {
			dst = append(dst, c)
		}
	}
	for len(dst) > start && dst[len(dst)-1] == '0' {
		dst, exponent = dst[:len(dst)-1], exponent+1
	}
	return dst, exponent
}

func parseExponent(text []byte) int {
	var n int64
	for _, c := range text {
		if c >= '0' {
			n = min(n*10+int64(c-'0'), maxExponent)
		}
	}
	if text[0] == '-' {
		return int(-n)
	}
	return int(n)
}

// Compare orders two values as their keys do.
func Compare(a, b field.Value) int {
	if string(a) == string(b) {
		return 0
	}
	var roomA, roomB [64]byte
	return bytes.Compare(AppendKey(roomA[:0], a), AppendKey(roomB[:0], b))
}

// AppendCompact appends v without the white space between its parts, so that it stays on one line.
func AppendCompact(dst []byte, v field.Value) []byte {
	if v.Kind() < field.Array {
		return append(dst, v...)
	}
	inString, escaped := false, false
	for _, c := range v {
		if inString || c > ' ' {
			dst = append(dst, c)
		}
		inString = inString != (c == '"' && !escaped)
		escaped = c == '\\' && !escaped
	}
	return dst
}
