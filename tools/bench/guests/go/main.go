//go:build wasip1

// Command go is the benchmark's filter as a Go guest for Bento. It reads fields as Weir's
// guest does, and reuses one buffer so that Bento has nothing to free.
package main

import (
	"unsafe"

	"github.com/weir/weir/sdk/field"
)

var (
	reader  = field.NewReader(field.Path{"value"})
	message []byte
)

//go:wasmimport bento_wasm v0_msg_as_bytes
func fetchMessage() uint64

//go:wasmimport bento_wasm v0_msg_set_bytes
func setMessage(data unsafe.Pointer, size uint32)

//go:wasmexport malloc
func malloc(size uint32) unsafe.Pointer {
	if cap(message) < int(size) {
		message = make([]byte, 2*size)
	}
	message = message[:size]
	return unsafe.Pointer(unsafe.SliceData(message))
}

//go:wasmexport process
func process() {
	fetchMessage()
	if reader.Read(message) == nil {
		if value, ok := reader.Float(0); ok && value > 900 {
			return
		}
	}
	setMessage(nil, 0)
}

func main() {}
