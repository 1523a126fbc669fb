//go:build !wasm

package field

import "encoding/binary"

// padInPlace returns nil: native code may not read past a record.
func padInPlace([]byte) []byte { return nil }

// word returns the 8 bytes at i, which must be within the capacity of text.
func word(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8]) }
