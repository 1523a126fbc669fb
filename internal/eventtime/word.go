//go:build !wasm

package eventtime

import "encoding/binary"

// word returns the first 8 bytes of b.
func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
