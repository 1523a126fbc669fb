// Package abi is the layout of a batch in memory, shared by hosts and modules.
// docs/abi.md describes it for other languages.
package abi

import (
	"encoding/binary"
	"iter"
)

const (
	// Version is the version of the Wasm ABI.
	Version = 1
	// MaxRecord is the size of the largest record, in bytes.
	MaxRecord = 16 << 20
	// RecordOverhead is the size of the length and origin that precede a record.
	RecordOverhead = 8
	// NoOrigin marks a record that no single input record caused.
	NoOrigin = ^uint32(0)
)

// Records is a run of records. Each is a little-endian uint32 length, a uint32
// origin and the bytes. An output inherits the origin of the input that caused
// it, which lets the ingress name the file and line of a rejected record.
type Records []byte

// Append adds one record.
func (r Records) Append(origin uint32, record []byte) Records {
	r = binary.LittleEndian.AppendUint64(r, uint64(origin)<<32|uint64(len(record)))
	return append(r, record...)
}

// Next splits off the first record. r must be valid and not empty.
func (r Records) Next() (origin uint32, record []byte, rest Records) {
	head := binary.LittleEndian.Uint64(r)
	end := RecordOverhead + int(uint32(head))
	return uint32(head >> 32), r[RecordOverhead:end:end], r[end:]
}

// All yields each record with its origin. r must be valid.
func (r Records) All() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		for len(r) > 0 {
			origin, record, rest := r.Next()
			if !yield(origin, record) {
				return
			}
			r = rest
		}
	}
}

// Cut splits r after its first n records. r must be valid.
func (r Records) Cut(n int) (head, rest Records) {
	rest = r
	for ; n > 0 && len(rest) > 0; n-- {
		_, _, rest = rest.Next()
	}
	end := len(r) - len(rest)
	return r[:end:end], rest
}

// Count returns the number of records, and whether r is valid: it ends where a
// record ends, and none is longer than MaxRecord.
func (r Records) Count() (n int, valid bool) {
	for ; len(r) >= RecordOverhead; n++ {
		size := binary.LittleEndian.Uint32(r)
		if size > MaxRecord || int(size) > len(r)-RecordOverhead {
			return n, false
		}
		r = r[RecordOverhead+int(size):]
	}
	return n, len(r) == 0
}
