package sdk

import (
	"errors"
	"unsafe"

	"github.com/weir/weir/sdk/keyed"
)

var (
	running  *instance
	input    []uint64 // words, so that it is 8-aligned
	midBatch bool

	errUnconfigured = errors.New("weir_process was called before weir_configure")
)

//go:wasmexport weir_abi
func weirABI() uint32 { return abiVersion }

//go:wasmexport weir_kind
func weirKind() uint32 {
	switch {
	case registered.Keyed:
		return 2
	case registered.Stateful:
		return 1
	default:
		return 0
	}
}

//go:wasmexport weir_buffer
func weirBuffer(size uint32) unsafe.Pointer {
	if words := int(size)/8 + 1; words > len(input) {
		input = nil // the old buffer may be collected to make room
		input = make([]uint64, words+min(words/4, flushSize))
	}
	return unsafe.Pointer(&input[0])
}

//go:wasmexport weir_configure
func weirConfigure(config unsafe.Pointer, size uint32) uint32 {
	// The operator may keep its config, and the buffer is reused.
	kept := append([]byte(nil), unsafe.Slice((*byte)(config), size)...)
	var err error
	running, err = start(registered, kept, wasmHost{})
	return status(err)
}

//go:wasmexport weir_process
func weirProcess(call unsafe.Pointer, size uint32) uint32 {
	if running == nil {
		return status(errUnconfigured)
	}
	h := (*header)(call)
	if !midBatch {
		reseed()
	}
	midBatch = h.flags&flagEndOfBatch == 0
	records := unsafe.Slice((*byte)(call), size)[headerSize:]
	if registered.Keyed {
		running.out.keyed = (*keyed.Header)(unsafe.Add(call, headerSize))
		records = records[keyed.HeaderSize:]
	}
	return status(running.process(h, records))
}

//go:wasmexport weir_state
func weirState(call unsafe.Pointer, size uint32) uint32 {
	if running == nil {
		return status(errUnconfigured)
	}
	return status(running.perform((*keyed.Task)(call), unsafe.Slice((*byte)(call), size)[keyed.HeaderSize:]))
}

func status(err error) uint32 {
	if err == nil {
		return 0
	}
	hostFail(err.Error())
	return 1
}

type wasmHost struct{}

func (wasmHost) emit(records []byte) { hostEmit(&records[0], uint32(len(records))) }

func (wasmHost) reject(index uint32, reason string) { hostReject(index, reason) }

func (wasmHost) log(level Level, text string) { hostLog(uint32(level), text) }

func (wasmHost) inputs(buffer []byte) int {
	return int(hostInputs(unsafe.SliceData(buffer), uint32(len(buffer))))
}

func (wasmHost) meta(origin uint32, name string, buffer []byte) int {
	return int(hostMeta(origin, name, unsafe.SliceData(buffer), uint32(len(buffer))))
}

// A string crosses as a pointer and a length.

//go:wasmimport weir emit
func hostEmit(records *byte, size uint32)

//go:wasmimport weir reject
func hostReject(index uint32, reason string)

//go:wasmimport weir log
func hostLog(level uint32, text string)

//go:wasmimport weir fail
func hostFail(reason string)

// The linker drops these from a module that does not use them, and its batches then carry no table.

//go:wasmimport weir inputs
func hostInputs(buffer *byte, size uint32) uint32

//go:wasmimport weir meta
func hostMeta(origin uint32, name string, buffer *byte, size uint32) int32

//go:wasmimport weir use_meta
func hostUseMeta(name string)

func hostUseEventTime(rules *TimeRules) { hostUseRules(unsafe.Pointer(rules)) }

//go:wasmimport weir use_event_time
func hostUseRules(rules unsafe.Pointer)
