// Package wire reads and writes little-endian words. encoding/binary would
// bring reflect into every module.
package wire

import (
	"math"
	"unsafe"
)

// AppendInt appends v as a word.
func AppendInt(b []byte, v int64) []byte {
	return append(b, byte(v), byte(v>>8), byte(v>>16), byte(v>>24), byte(v>>32), byte(v>>40), byte(v>>48), byte(v>>56))
}

// AppendFloat appends f as a word.
func AppendFloat(b []byte, f float64) []byte { return AppendInt(b, int64(math.Float64bits(f))) }

// AppendBytes appends text after its length.
func AppendBytes(b, text []byte) []byte { return append(AppendInt(b, int64(len(text))), text...) }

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

// Memory returns the bytes of words, in the machine's own order.
func Memory(words []int64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

// Reader reads what the Append functions wrote. It panics on anything else.
type Reader struct {
	Data []byte
	At   int
}

// More reports whether anything is left.
func (r *Reader) More() bool { return r.At < len(r.Data) }

// Int reads a word.
func (r *Reader) Int() int64 {
	r.At += 8
	return int64(Word(r.Data[r.At-8:]))
}

// Float reads a word.
func (r *Reader) Float() float64 { return math.Float64frombits(uint64(r.Int())) }

// Bytes returns a part of Data.
func (r *Reader) Bytes() []byte {
	size := int(r.Int())
	r.At += size
	return r.Data[r.At-size : r.At]
}
