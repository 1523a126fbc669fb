package expr

import (
	"math/bits"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// These take a batch's text, which they read by the word, and so beyond its end. The library's make calls, and go by the byte.

const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// bytesAt has the high bit of each byte that is c, in the word at an offset of text.
func bytesAt(text string, at int, c byte) uint64 {
	w := load(unsafe.Pointer(unsafe.StringData(text)), at) ^ uint64(c)*lowBits
	return ^(w&^highBits + 0x7f*lowBits | w) & highBits
}

func nthPart(text string, separator byte, n int64) string {
	start := 0
	for at := 0; at < len(text); at += 8 {
		for found := bytesAt(text, at, separator); found != 0; found &= found - 1 {
			end := min(at+bits.TrailingZeros64(found)>>3, len(text))
			if n == 1 {
				return text[min(start, end):end]
			}
			start = end + 1
			n--
		}
	}
	if n != 1 {
		return ""
	}
	return text[min(start, len(text)):]
}

func indexOf(text, part string) int {
	if len(part) != 1 {
		return strings.Index(text, part)
	}
	for at := 0; at < len(text); at += 8 {
		if first := at + bits.TrailingZeros64(bytesAt(text, at, part[0]))>>3; first < min(at+8, len(text)) {
			return first
		}
	}
	return -1
}

func countCharacters(text string) int {
	var all uint64
	for at := 0; at < len(text); at += 8 {
		all |= load(unsafe.Pointer(unsafe.StringData(text)), at)
	}
	if all&highBits == 0 {
		return len(text)
	}
	return utf8.RuneCountInString(text)
}
