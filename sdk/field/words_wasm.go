package field

import "unsafe"

const pageSize = 64 << 10

// padded is a record that can be read some way past its end. Here nothing
// checks that; native builds do, under the same tests.
type padded struct{ bytes *[1 << 31]byte }

func paddedOf(record []byte) padded {
	return padded{(*[1 << 31]byte)(unsafe.Pointer(unsafe.SliceData(record)))}
}

func (p padded) word(i int) uint64 { return *(*uint64)(unsafe.Add(unsafe.Pointer(p.bytes), i)) }

// readablePast reports whether there is padding after record already. Linear
// memory is a whole number of pages, so the rest of a page can always be read.
func readablePast(record []byte) bool {
	last := uintptr(unsafe.Pointer(unsafe.SliceData(record))) + uintptr(len(record)) - 1
	return last%pageSize < pageSize-Padding
}

// word returns the 8 bytes at i, which must be within the capacity of text.
func word(text []byte, i int) uint64 { return paddedOf(text).word(i) }

// putWord sets the 8 bytes at i, which must be within text.
func putWord(text []byte, i int, w uint64) {
	*(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(text)), i)) = w
}
