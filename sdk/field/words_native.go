//go:build !wasm

package field

import "encoding/binary"

// padded is a record that can be read some way past its end.
type padded struct{ bytes []byte }

func paddedOf(record []byte) padded { return padded{record[:len(record):len(record)]} }

func (p padded) word(i int) uint64 { return word(p.bytes, i) }

// readablePast is false: native code may not read past a record.
func readablePast([]byte) bool { return false }

// word returns the 8 bytes at i, which must be within the capacity of text.
func word(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8]) }

// putWord sets the 8 bytes at i, which must be within text.
func putWord(text []byte, i int, w uint64) { binary.LittleEndian.PutUint64(text[i:], w) }
