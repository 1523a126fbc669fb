package wire

import "unsafe"

// Word returns the first 8 bytes of b. It is short so that its callers can be inlined.
func Word(b []byte) uint64 { return *(*uint64)(unsafe.Pointer((*[8]byte)(b))) }

// PutWord sets the first 8 bytes of b.
func PutWord(b []byte, w uint64) { *(*uint64)(unsafe.Pointer((*[8]byte)(b))) = w }
