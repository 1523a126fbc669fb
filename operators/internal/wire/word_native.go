//go:build !wasm

package wire

import "encoding/binary"

// Word returns the first 8 bytes of b.
func Word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// PutWord sets the first 8 bytes of b.
func PutWord(b []byte, w uint64) { binary.LittleEndian.PutUint64(b, w) }
