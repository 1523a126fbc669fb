package field

import "unsafe"

const pageSize = 64 << 10

// padInPlace extends record over whatever follows it, or returns nil. Linear
// memory is a whole number of pages, so the rest of a page can always be read.
func padInPlace(record []byte) []byte {
	start := unsafe.SliceData(record)
	last := uintptr(unsafe.Pointer(start)) + uintptr(len(record)) - 1
	if last%pageSize >= pageSize-padding {
		return nil
	}
	return unsafe.Slice(start, len(record)+padding)
}

// word returns the 8 bytes at i. Native builds check the bounds, under the same tests.
func word(text []byte, i int) uint64 {
	return *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(text)), i))
}
