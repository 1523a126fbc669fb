package decode

import (
	"encoding/binary"
	"math/bits"
)

// Masks for testing the eight bytes of a word at once.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// ValidJSON reports whether b is one JSON value. It agrees with json.Valid,
// and so does not check that strings are UTF-8.
func ValidJSON(b []byte) bool {
	end := skipValue(b, skipSpace(b, 0), 0)
	return end >= 0 && skipSpace(b, end) == len(b)
}

// Each skip function takes the index at which something starts and returns the
// index after it, or -1 if it is malformed.

func skipValue(b []byte, i, depth int) int {
	if uint(i) >= uint(len(b)) {
		return -1
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{':
		return skipObject(b, i, depth+1)
	case '[':
		return skipArray(b, i, depth+1)
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipObject(b []byte, i, depth int) int {
	if depth > maxDepth {
		return -1
	}
	i = skipSpace(b, i+1)
	if is(b, i, '}') {
		return i + 1
	}
	for is(b, i, '"') {
		i = skipSpace(b, skipString(b, i))
		if !is(b, i, ':') {
			return -1
		}
		i = skipSpace(b, i+1)
		switch {
		case is(b, i, '"'):
			i = skipString(b, i)
		case uint(i) < uint(len(b)) && b[i] <= '9':
			i = skipNumber(b, i)
		default:
			i = skipValue(b, i, depth)
		}
		i = skipSpace(b, i)
		if is(b, i, '}') {
			return i + 1
		}
		if !is(b, i, ',') {
			return -1
		}
		i = skipSpace(b, i+1)
	}
	return -1
}

func skipArray(b []byte, i, depth int) int {
	if depth > maxDepth {
		return -1
	}
	i = skipSpace(b, i+1)
	if is(b, i, ']') {
		return i + 1
	}
	for {
		i = skipSpace(b, skipValue(b, i, depth))
		if is(b, i, ']') {
			return i + 1
		}
		if !is(b, i, ',') {
			return -1
		}
		i = skipSpace(b, i+1)
	}
}

func skipString(b []byte, i int) int {
	for i++; uint(i) < uint(len(b)); {
		if i+8 <= len(b) {
			stops := specialBytes(binary.LittleEndian.Uint64(b[i:]))
			if stops == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(stops) >> 3
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(b, i)
		case c < ' ':
			return -1
		default:
			i++
		}
	}
	return -1
}

// specialBytes sets the high bit of the word's first quote, backslash or
// control character. Bits after that one mean nothing.
func specialBytes(word uint64) uint64 {
	// Flipping bit 1 moves the quote to just above the control characters.
	return ((word ^ lowBits*2 - lowBits*0x21) | (word ^ lowBits*'\\' - lowBits)) &^ word & highBits
}

func skipEscape(b []byte, i int) int {
	if i+1 >= len(b) {
		return -1
	}
	switch b[i+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		if i+6 <= len(b) && isHex(b[i+2]) && isHex(b[i+3]) && isHex(b[i+4]) && isHex(b[i+5]) {
			return i + 6
		}
	}
	return -1
}

func skipNumber(b []byte, i int) int {
	if is(b, i, '-') {
		i++
	}
	start := i
	i = skipDigits(b, i)
	if i == start || i > start+1 && b[start] == '0' {
		return -1
	}
	if is(b, i, '.') {
		start = i + 1
		i = skipDigits(b, start)
		if i == start {
			return -1
		}
	}
	if uint(i) < uint(len(b)) && b[i]|0x20 == 'e' {
		start = i + 1
		if is(b, start, '+') || is(b, start, '-') {
			start++
		}
		i = skipDigits(b, start)
		if i == start {
			return -1
		}
	}
	return i
}

func skipWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return -1
}

// skipDigits and skipSpace pass over any number of their bytes, and leave -1 as it is.

func skipDigits(b []byte, i int) int {
	for uint(i) < uint(len(b)) && isDigit(b[i]) {
		i++
	}
	return i
}

func skipSpace(b []byte, i int) int {
	for uint(i) < uint(len(b)) && isSpace(b[i]) {
		i++
	}
	return i
}

func is(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }
func isDigit(c byte) bool             { return c-'0' <= 9 }
func isHex(c byte) bool               { return isDigit(c) || c|0x20-'a' < 6 }
func isSpace(c byte) bool             { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }
