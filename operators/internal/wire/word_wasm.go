package wire

import "unsafe"

// Word returns the first 8 bytes of b. It is short so that its callers can be inlined.
func Word(b []byte) uint64 { return *(*uint64)(unsafe.Pointer((*[8]byte)(b))) }
