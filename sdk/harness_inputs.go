//go:build !wasm

package sdk

import "github.com/weir/weir/sdk/abi"

// From says where a record of a [Batch] came from.
type From struct {
	// Input is an index in the batch's Inputs, or -1 for none.
	Input int
	CSV   bool
	Meta  map[string]string
}

// from describes the record with an origin, which in a Harness is its index.
func (b Batch) from(origin uint32) From {
	if uint64(origin) < uint64(len(b.From)) {
		return b.From[origin]
	}
	return From{Input: -1}
}

func (r *recorder) inputs(buffer []byte) int {
	var inputs []abi.Input
	for _, input := range r.given.Inputs {
		inputs = append(inputs, abi.Input{ID: input.ID, Silent: input.Silent, State: abi.InputState(input.State)})
	}
	var spans []abi.Span
	for origin := range uint32(len(r.given.Records)) {
		from := r.given.from(origin)
		span := abi.Span{First: origin, Input: uint32(from.Input)}
		if from.CSV {
			span.Flags = abi.CSV
		}
		if n := len(spans); n == 0 || spans[n-1].Input != span.Input || spans[n-1].Flags != span.Flags {
			spans = append(spans, span)
		}
	}
	table := abi.AppendInputs(nil, inputs, spans)
	copy(buffer, table)
	return len(table)
}

func (r *recorder) meta(origin uint32, name string, buffer []byte) int {
	value, found := r.given.from(origin).Meta[name]
	if !found {
		return -1
	}
	copy(buffer, value)
	return len(value)
}

// hostUseMeta does nothing, since a Harness has all metadata at hand.
func hostUseMeta(string) {}
