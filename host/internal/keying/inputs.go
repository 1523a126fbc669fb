package keying

import (
	"encoding/binary"
	"sort"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
)

// noInput is the span of a record that no input caused.
var noInput = abi.Span{Input: ^uint32(0)}

// inputs is what a batch's table says of where its records came from.
type inputs struct {
	list  []sdk.Input
	spans []abi.Span
}

func (t *inputs) read(table provenance.Table) {
	t.list = t.list[:0]
	t.spans = t.spans[:0]
	le, b := binary.LittleEndian, table.Inputs()
	if len(b) < abi.InputsHeadSize {
		return
	}
	count := int(le.Uint32(b))
	for b = b[abi.InputsHeadSize:]; len(t.list) < count && len(b) >= abi.InputSize; b = b[abi.InputSize:] {
		t.list = append(t.list, sdk.Input{ID: le.Uint64(b), Silent: int64(le.Uint64(b[8:])), State: sdk.InputState(le.Uint32(b[16:]))})
	}
	for ; len(b) >= abi.SpanSize; b = b[abi.SpanSize:] {
		span := abi.Span{First: le.Uint32(b), Input: le.Uint32(b[4:]), Flags: abi.SpanFlags(le.Uint32(b[8:]))}
		if int64(span.Input) >= int64(len(t.list)) {
			span.Input = noInput.Input
		}
		t.spans = append(t.spans, span)
	}
}

// at returns the span that holds an origin.
func (t *inputs) at(origin uint32) abi.Span {
	after := len(t.spans)
	if after > 0 && origin < t.spans[after-1].First {
		after = sort.Search(after, func(i int) bool { return t.spans[i].First > origin })
	}
	if after == 0 || origin == abi.NoOrigin {
		return noInput
	}
	return t.spans[after-1]
}
