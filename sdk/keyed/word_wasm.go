package keyed

import "unsafe"

// The compiler does not join loads and stores of bytes for Wasm, which needs no alignment.

func word(b []byte) uint64 { return *(*uint64)(unsafe.Pointer((*[8]byte)(b))) }

func putWord(b []byte, w uint64) { *(*uint64)(unsafe.Pointer((*[8]byte)(b))) = w }

func halfWord(b []byte) uint64 { return uint64(*(*uint32)(unsafe.Pointer((*[4]byte)(b)))) }
