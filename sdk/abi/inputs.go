package abi

import "encoding/binary"

// InputState says whether more is to be expected of an input.
type InputState uint32

const (
	// Open is an input that may have records waiting.
	Open InputState = iota
	// CaughtUp is an input of which every record so far is in a batch.
	CaughtUp
	// Ended is an input that has no more.
	Ended
)

// Input is a source, a file of a pattern, or a partition, as it stands after a batch.
type Input struct {
	// ID is the same in every batch, also after a restart.
	ID uint64
	// Silent is the nanoseconds since its last record if it is CaughtUp, and otherwise 0.
	Silent int64
	State  InputState
}

// Span is the records from one origin up to that of the next span.
type Span struct {
	First uint32
	// Input is an index among the batch's inputs.
	Input uint32
	Flags SpanFlags
}

// SpanFlags describe the records of a span.
type SpanFlags uint32

// CSV is set on records that were rows of a delimited table.
const CSV SpanFlags = 1

// Sizes of the parts of what the import "inputs" gives.
const (
	InputsHeadSize = 8
	InputSize      = 24
	SpanSize       = 12
)

// AppendInputs adds to b what the import "inputs" gives. spans are in order of origin.
func AppendInputs(b []byte, inputs []Input, spans []Span) []byte {
	le := binary.LittleEndian
	b = le.AppendUint32(b, uint32(len(inputs)))
	b = le.AppendUint32(b, uint32(len(spans)))
	for _, input := range inputs {
		b = le.AppendUint64(b, input.ID)
		b = le.AppendUint64(b, uint64(input.Silent))
		b = le.AppendUint64(b, uint64(input.State))
	}
	for _, span := range spans {
		b = le.AppendUint32(b, span.First)
		b = le.AppendUint32(b, span.Input)
		b = le.AppendUint32(b, uint32(span.Flags))
	}
	return b
}
