// Package wire reads and writes little-endian words. encoding/binary would
// bring reflect into every module.
package wire

import "unsafe"

// AppendInt appends v as a word.
func AppendInt(b []byte, v int64) []byte {
	return append(b, byte(v), byte(v>>8), byte(v>>16), byte(v>>24), byte(v>>32), byte(v>>40), byte(v>>48), byte(v>>56))
}

// ShortSize is the most that AppendShort takes.
const ShortSize = 16

// AppendShort is append for up to ShortSize bytes, with no call. src must have that capacity, and dst that much to spare.
func AppendShort(dst, src []byte) []byte {
	at := len(dst)
	to := (*[2]uint64)(unsafe.Pointer((*[ShortSize]byte)(dst[at:cap(dst)])))
	from := (*[2]uint64)(unsafe.Pointer((*[ShortSize]byte)(src[:ShortSize])))
	to[0], to[1] = from[0], from[1]
	return dst[:at+len(src)]
}

// AppendPadded is append, and AppendShort where that will do.
func AppendPadded(dst, src []byte) []byte {
	if len(src) > ShortSize || cap(src) < ShortSize || cap(dst)-len(dst) < ShortSize {
		return append(dst, src...)
	}
	return AppendShort(dst, src)
}

// Memory returns the bytes of words, in the machine's own order.
func Memory(words []int64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}
