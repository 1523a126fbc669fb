//go:build !wasm

package keyed

import "encoding/binary"

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

func putWord(b []byte, w uint64) { binary.LittleEndian.PutUint64(b, w) }

func halfWord(b []byte) uint64 { return uint64(binary.LittleEndian.Uint32(b)) }
