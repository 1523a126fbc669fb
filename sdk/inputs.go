package sdk

import "unsafe"

// Input is a source, a file of a pattern, or a partition, as it stands after
// the records of a batch. Each keeps an order of its own, so event time has
// passed a point only when all have.
type Input struct {
	// ID is the same in every batch, also after a restart.
	ID uint64
	// Silent is the nanoseconds since its last record if it is CaughtUp, and otherwise 0.
	Silent int64
	State  InputState
}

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

// Inputs returns the inputs of the batch's records and, in an application where
// a stateful operator reads inputs, all others that have not ended. Every stage
// sees the same list, also on a replay. It is valid during the batch.
func (o *Output) Inputs() []Input {
	o.inputs.load(o.host)
	return o.inputs.list
}

// Origin identifies the record in hand within its batch. Its outputs inherit it.
func (o *Output) Origin() uint32 { return o.origin }

// Provenance says where a record of the batch in hand came from.
type Provenance struct {
	out    *Output
	origin uint32
}

// At describes the record that had an [Output.Origin], for an operator that gathers a batch before it works.
func (o *Output) At(origin uint32) Provenance { return Provenance{o, origin} }

// Input is [Provenance.Input] for the record in hand.
func (o *Output) Input() int { return o.At(o.origin).Input() }

// CSV is [Provenance.CSV] for the record in hand.
func (o *Output) CSV() bool { return o.At(o.origin).CSV() }

// Input returns the index of the record's input in [Output.Inputs], or -1 if no
// single input record caused it, as none causes the row of a window.
func (p Provenance) Input() int { return int(p.span().input) }

// CSV reports whether the record began as a row of a delimited table.
func (p Provenance) CSV() bool { return p.span().flags&spanCSV != 0 }

func (p Provenance) span() *span {
	t := &p.out.inputs
	if p.origin-t.recent.first >= t.reach {
		t.load(p.out.host)
		t.seek(p.origin)
	}
	return &t.recent
}

// inputTable is what the host says of a batch's inputs. It is fetched on first use.
type inputTable struct {
	loaded bool
	words  []uint64 // which list and spans lie over
	list   []Input
	spans  []span
	// recent is the span last looked up. It has reach origins.
	recent span
	reach  uint32
}

func (t *inputTable) forget() {
	t.loaded = false
	t.reach = 0
}

func (t *inputTable) load(h host) {
	if t.loaded {
		return
	}
	t.loaded = true
	t.list = nil
	t.spans = nil
	size := h.inputs(t.bytes())
	if size > len(t.bytes()) {
		t.words = make([]uint64, size/4) // twice what is needed
		h.inputs(t.bytes())
	}
	if size == 0 {
		return
	}
	inputs, spans := int(uint32(t.words[0])), int(t.words[0]>>32)
	if inputs > 0 {
		t.list = unsafe.Slice((*Input)(unsafe.Pointer(&t.words[1])), inputs)
	}
	if spans > 0 {
		t.spans = unsafe.Slice((*span)(unsafe.Pointer(&t.words[1+inputs*inputSize/8])), spans)
	}
}

func (t *inputTable) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.words))), 8*len(t.words))
}

// seek makes the span that holds an origin the recent one.
func (t *inputTable) seek(origin uint32) {
	if origin == noOrigin {
		t.recent = span{first: noOrigin, input: -1}
		t.reach = 1
		return
	}
	after, end := 0, len(t.spans)
	for after < end {
		if middle := (after + end) / 2; t.spans[middle].first <= origin {
			after = middle + 1
		} else {
			end = middle
		}
	}
	t.recent = span{input: -1}
	if after > 0 {
		t.recent = t.spans[after-1]
	}
	t.reach = noOrigin - t.recent.first
	if after < len(t.spans) {
		t.reach = t.spans[after].first - t.recent.first
	}
}
