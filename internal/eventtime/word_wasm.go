package eventtime

import "unsafe"

// word returns the first 8 bytes of b, in one load.
func word(b []byte) uint64 { return *(*uint64)(unsafe.Pointer((*[8]byte)(b))) }
