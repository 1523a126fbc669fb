package abi

import (
	"encoding/binary"
	"math"
)

// Flags describe a batch.
type Flags uint32

const (
	// EndOfBatch is set on the last part of a batch, which is usually its only one.
	EndOfBatch Flags = 1 << iota
	// EndOfInput is set, with EndOfBatch, when no batch follows.
	EndOfInput
	// Sampled is set on every batch of an application that may shed. An
	// operator whose outputs are already estimates clears it.
	Sampled
	// WholeWindows is set by an operator that emits all rows of a window in
	// one batch, so that later stages need not wait for more.
	WholeWindows
	// Finite is set on every batch of an input that is regular files, read to their end at full speed.
	Finite
	// Stopped is set, with EndOfInput, when a stop has ended the input early.
	Stopped
)

// Offsets of the header's fields. The rest of the header is reserved and zero.
const (
	OffsetFlags  = 0
	OffsetCount  = 4
	OffsetClock  = 8
	OffsetSeed   = 16
	OffsetWeight = 24
	OffsetSample = 32
	OffsetCursor = 36
	OffsetLate   = 40
	HeaderSize   = 64
)

// Header precedes the records of each call. The host reads Cursor during the
// call, and Sampled, WholeWindows, Weight and Late when it ends.
type Header struct {
	Flags Flags
	// Count is the number of records in this call.
	Count uint32
	// Clock is when the ingress cut the batch, in nanoseconds since the Unix epoch.
	Clock int64
	// Seed is random, and the same whenever the batch is sent again.
	Seed uint64
	// Weight is the number of arrivals that each record stands for: 1 unless some were shed.
	Weight float64
	// Sample is the number of records that the ingress put in this batch: a
	// simple random sample of Sample × Weight arrivals. It is 0 when records
	// were kept independently of each other.
	Sample uint32
	// Cursor is written by the guest: one more than the index of the record in hand.
	Cursor uint32
	// Late is written by the guest: the records that came after their window closed.
	Late uint32
}

// Put writes h to the first HeaderSize bytes of b.
func (h Header) Put(b []byte) {
	le := binary.LittleEndian
	clear(b[:HeaderSize])
	le.PutUint32(b[OffsetFlags:], uint32(h.Flags))
	le.PutUint32(b[OffsetCount:], h.Count)
	le.PutUint64(b[OffsetClock:], uint64(h.Clock))
	le.PutUint64(b[OffsetSeed:], h.Seed)
	le.PutUint64(b[OffsetWeight:], math.Float64bits(h.Weight))
	le.PutUint32(b[OffsetSample:], h.Sample)
	le.PutUint32(b[OffsetCursor:], h.Cursor)
	le.PutUint32(b[OffsetLate:], h.Late)
}

// ReadHeader decodes the first HeaderSize bytes of b.
func ReadHeader(b []byte) Header {
	le := binary.LittleEndian
	return Header{
		Flags:  Flags(le.Uint32(b[OffsetFlags:])),
		Count:  le.Uint32(b[OffsetCount:]),
		Clock:  int64(le.Uint64(b[OffsetClock:])),
		Seed:   le.Uint64(b[OffsetSeed:]),
		Weight: math.Float64frombits(le.Uint64(b[OffsetWeight:])),
		Sample: le.Uint32(b[OffsetSample:]),
		Cursor: le.Uint32(b[OffsetCursor:]),
		Late:   le.Uint32(b[OffsetLate:]),
	}
}
