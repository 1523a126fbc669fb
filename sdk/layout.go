package sdk

import "unsafe"

// This file repeats the little of package abi that a guest needs. That package
// brings in reflect, through encoding/binary, and every module would be slower
// to start for it. A test holds the two together.

const (
	abiVersion     = 1
	maxRecord      = 16 << 20
	recordOverhead = 8
	noOrigin       = ^uint32(0)
	headerSize     = 64
	inputSize      = 24

	flagEndOfBatch   = 1 << 0
	flagEndOfInput   = 1 << 1
	flagSampled      = 1 << 2
	flagWholeWindows = 1 << 3
	flagFinite       = 1 << 4
	flagStopped      = 1 << 5
)

// header lies over the start of a call's input. Wasm is little-endian.
type header struct {
	flags, count         uint32
	clock                int64
	seed                 uint64
	weight               float64
	sample, cursor, late uint32
}

// span lies over one of those that the import "inputs" gives, as Input does over an input.
type span struct {
	first uint32
	input int32
	flags uint32
}

const spanCSV = 1

func putHead(b []byte, v uint64) {
	_ = b[7]
	b[0], b[1], b[2], b[3] = byte(v), byte(v>>8), byte(v>>16), byte(v>>24)
	b[4], b[5], b[6], b[7] = byte(v>>32), byte(v>>40), byte(v>>48), byte(v>>56)
}

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func readHead(b []byte) uint64 {
	_ = b[7]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}
