package sdk

import "unsafe"

// readHead is one load: the compiler does not merge byte loads for Wasm.
func readHead(b []byte) uint64 { return *(*uint64)(unsafe.Pointer(unsafe.SliceData(b))) }
