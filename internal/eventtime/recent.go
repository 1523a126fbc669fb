package eventtime

import (
	"math/bits"

	"github.com/weir/weir/sdk/field"
)

// Places in the JSON string "2006-01-02T15:04:05.999Z".
const (
	secondsAt  = 17 // the colon
	fractionAt = 20 // the point
	// reach is how far split may read.
	reach = fractionAt + 1 + 9 + 8
)

// recent is the last time read, but for its seconds. The next most often
// differs only in those, and then takes a few words to read.
type recent struct {
	minute [2]uint64
	zone   uint64 // the text after the seconds, closing quote included; 0 if nothing is remembered
	start  int64  // of the minute
}

// remember notes that v is the time t.
func (r *recent) remember(v field.Value, t int64) {
	if nanos, zone, ok := split(v); ok && v[secondsAt-3] == ':' && string(v[secondsAt-5:secondsAt-3]) != "24" {
		*r = recent{[2]uint64{word(v[1:]), word(v[9:])}, zone, t - nanos}
	}
}

// again reads v if it is in the same minute and zone.
func (r *recent) again(v field.Value) (int64, bool) {
	if len(v) <= fractionAt || word(v[1:]) != r.minute[0] || word(v[9:]) != r.minute[1] {
		return 0, false
	}
	nanos, zone, ok := split(v)
	return r.start + nanos, ok && zone == r.zone
}

// ISOReader is ISO for many times, most of which are in the same minute as the one before.
type ISOReader struct{ last recent }

// Again returns the time of a JSON string if that differs from the last one only in its seconds.
func (r *ISOReader) Again(v field.Value) (nanos int64, ok bool) { return r.last.again(v) }

// Read takes a JSON string and its content.
func (r *ISOReader) Read(v field.Value, text []byte) (nanos int64, ok bool) {
	nanos, ok = ISO(text)
	if ok {
		r.last.remember(v, nanos)
	}
	return nanos, ok
}

// split reads the seconds of v, and returns what follows them as a word.
func split(v field.Value) (nanos int64, zone uint64, ok bool) {
	if len(v) <= fractionAt || cap(v) < reach {
		return 0, 0, false
	}
	text, at := v[:reach], fractionAt
	w := word(text[secondsAt:])
	tens, units := byte(w>>8)-'0', byte(w>>16)-'0'
	if byte(w) != ':' || tens > 5 || units > 9 || byte(w>>24) == ',' {
		return 0, 0, false
	}
	nanos = int64(10*tens+units) * 1e9
	if byte(w>>24) == '.' {
		fraction, n := leadingDigits(word(text[fractionAt+1:]))
		if n == 0 {
			return 0, 0, false
		}
		nanos += 10 * fraction
		at = fractionAt + 1 + n
		if n == 8 && text[at]-'0' <= 9 {
			nanos += int64(text[at] - '0')
			at++
		}
	}
	size := uint(len(v) - at)
	zone = word(text[at:]) & (1<<(8*size) - 1)
	return nanos, zone, size-1 < 8 && byte(zone)-'0' > 9 && byte(zone) != '\\' && byte(zone) != '.' && byte(zone) != ','
}

// leadingDigits reads the n digits that w starts with as if zeros followed, up to eight.
func leadingDigits(w uint64) (value int64, n int) {
	const ones = 0x0101010101010101
	w ^= '0' * ones
	n = bits.TrailingZeros64((w+0x76*ones|w)&(0x80*ones)) >> 3
	w &= 1<<(8*uint(n)) - 1
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(w * (10000<<32 + 1) >> 32), n
}
