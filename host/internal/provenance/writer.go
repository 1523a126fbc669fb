package provenance

import (
	"hash/fnv"
	"slices"

	"github.com/weir/weir/sdk/abi"
)

// Needs is what the stages of an application read of a table. Nothing else is written.
type Needs struct {
	// Inputs asks for the input of each record, and AllInputs also for those with no record in the batch.
	Inputs    bool `json:"inputs,omitempty"`
	AllInputs bool `json:"all_inputs,omitempty"`
	// Metadata has names, or AllMetadata.
	Metadata []string `json:"metadata,omitempty"`
}

// And returns what two stages need together.
func (n Needs) And(other Needs) Needs {
	names := slices.Concat(n.Metadata, other.Metadata)
	slices.Sort(names)
	return Needs{Inputs: n.Inputs || other.Inputs, AllInputs: n.AllInputs || other.AllInputs, Metadata: slices.Compact(names)}
}

// Writer follows the inputs of a flow, and writes the table of each batch. It has no clock.
type Writer struct {
	needs   Needs
	sources []source
	doubted bool

	// Of the batch in hand:
	heard   []heard
	spans   []abi.Span // whose Input is an index in heard, as it is in the table
	columns columns
}

type source struct {
	name string
	// inputs have not ended. Until listed, that is the one with no name.
	inputs  []input
	listed  bool
	drained bool
	// recalled says that the list is from a checkpoint, and the source has yet to give one.
	recalled bool
}

type input struct {
	Input
	id uint64
	// spoke is the clock of the last batch with a record of it, or of the first that knew of it.
	spoke int64
}

// heard is an input with records in the batch.
type heard struct {
	source int
	name   string
}

// NewWriter returns a writer for sources with these names, which may be empty.
func NewWriter(needs Needs, names []string) *Writer {
	w := new(Writer)
	for i := range names {
		w.sources = append(w.sources, unlisted(i, ""))
	}
	w.Revise(needs, names)
	return w
}

func unlisted(index int, name string) source {
	return source{name: name, inputs: []input{{id: identify(index, "")}}}
}

// Revise changes, between two batches, what is written of the same sources.
func (w *Writer) Revise(needs Needs, names []string) {
	w.needs = needs
	w.columns = newColumns(needs.Metadata)
	for i := range min(len(names), len(w.sources)) {
		w.sources[i].name = names[i]
	}
}

// identify gives an input's ID. Operators keep these in their state, so the function must not change.
func identify(source int, name string) uint64 {
	h := fnv.New64a()
	h.Write(append(le.AppendUint32(nil, uint32(source)), name...))
	return h.Sum64()
}

// Records adds to the batch some records of a reading, whose origins in the batch are greater by base. Calls go in order of origin.
func (w *Writer) Records(source int, r *Reading, base uint32, records abi.Records) {
	if len(records) == 0 {
		return
	}
	if s := &w.sources[source]; s.recalled && r.Inputs == nil { // It no longer lists its inputs.
		*s = unlisted(source, s.name)
	}
	first, _, _ := records.Next()
	last := first
	if len(r.Flips) > 0 || len(r.Metadata) > 0 && r.Metadata[len(r.Metadata)-1].Origin > first {
		for origin := range records.All() {
			last = origin
		}
	}
	if w.needs.Inputs {
		w.addSpan(base+first, heard{source, r.Input}, r.IsCSV(first))
		for _, flip := range r.Flips[r.flipsUpTo(first):r.flipsUpTo(last)] {
			w.addSpan(base+flip, heard{source, r.Input}, r.IsCSV(flip))
		}
	}
	if len(w.needs.Metadata) == 0 {
		return
	}
	name := w.sources[source].name
	next := r.metadataUpTo(first)
	var opening Metadata
	if next > 0 {
		opening = r.Metadata[next-1]
	}
	w.columns.add(base+first, name, opening)
	for _, m := range r.Metadata[next:] {
		if m.Origin > last {
			break
		}
		w.columns.add(base+m.Origin, name, m)
	}
}

func (w *Writer) addSpan(first uint32, from heard, csv bool) {
	at := slices.Index(w.heard, from)
	if at < 0 {
		at = len(w.heard)
		w.heard = append(w.heard, from)
	}
	span := abi.Span{First: first, Input: uint32(at)}
	if csv {
		span.Flags = abi.CSV
	}
	if n := len(w.spans); n == 0 || w.spans[n-1].Input != span.Input || w.spans[n-1].Flags != span.Flags {
		w.spans = append(w.spans, span)
	}
}

// List takes the Inputs of a reading, once no record of that is left for a later batch.
func (w *Writer) List(source int, inputs []Input) {
	if inputs == nil {
		return
	}
	s := &w.sources[source]
	known := make(map[string]input, len(s.inputs))
	for _, in := range s.inputs {
		known[in.Name] = in
	}
	s.listed = true
	s.recalled = false
	s.inputs = s.inputs[:0]
	for _, listed := range inputs {
		in, ok := known[listed.Name]
		if !ok {
			in.id = identify(source, listed.Name)
		}
		in.Input = listed
		s.inputs = append(s.inputs, in)
	}
}

// Names returns those of a source's inputs that have not ended, for a checkpoint. It is nil if there is nothing to recall.
func (w *Writer) Names(source int) []string {
	s := &w.sources[source]
	if !w.needs.Inputs || !s.listed && len(s.inputs) > 0 {
		return nil
	}
	names := []string{}
	for _, in := range s.inputs {
		names = append(names, in.Name)
	}
	return names
}

// Recall takes what Names gave. Without it, those inputs would seem to have ended until their source listed them again.
func (w *Writer) Recall(source int, names []string) {
	if names == nil {
		return
	}
	inputs := make([]Input, len(names))
	for i, name := range names {
		inputs[i].Name = name
	}
	w.List(source, inputs)
	w.sources[source].recalled = true
}

// Drained says whether a source is waiting for input, with all that it has read
// in batches. No input of it is caught up otherwise.
func (w *Writer) Drained(source int, drained bool) { w.sources[source].drained = drained }

// Doubt has no input count as caught up, whatever its source last said.
func (w *Writer) Doubt(doubted bool) { w.doubted = doubted }

// End notes that the last record of a source is in a batch.
func (w *Writer) End(source int) { w.sources[source].inputs = nil }

// Table ends the batch, which has a clock.
func (w *Writer) Table(clock int64) Table {
	if !w.needs.Inputs && len(w.needs.Metadata) == 0 {
		return nil
	}
	var inputs []byte
	if w.needs.Inputs {
		inputs = abi.AppendInputs(nil, w.describe(clock), w.spans)
	}
	w.heard = w.heard[:0]
	w.spans = w.spans[:0]
	return w.columns.drain(Table(nil).with(inputs))
}

// describe lists the inputs that were heard, and then the others.
func (w *Writer) describe(clock int64) []abi.Input {
	var list []abi.Input
	for _, h := range w.heard {
		list = append(list, abi.Input{ID: identify(h.source, h.name), State: abi.Ended})
	}
	for i := range w.sources {
		s := &w.sources[i]
		for j := range s.inputs {
			in := &s.inputs[j]
			at := slices.Index(w.heard, heard{i, in.Name})
			if at >= 0 || in.spoke == 0 {
				in.spoke = clock
			}
			switch {
			case at >= 0:
				list[at] = w.describeInput(s, in, clock)
			case w.needs.AllInputs:
				list = append(list, w.describeInput(s, in, clock))
			}
		}
	}
	return list
}

func (w *Writer) describeInput(s *source, in *input, clock int64) abi.Input {
	if !w.doubted && (s.listed && in.CaughtUp || !s.listed && s.drained) {
		return abi.Input{ID: in.id, State: abi.CaughtUp, Silent: clock - in.spoke}
	}
	return abi.Input{ID: in.id}
}

// Find returns the source and the name of the input with an ID, and the clock at which it last spoke, unless it has ended.
func (w *Writer) Find(id uint64) (source int, name string, spoke int64, found bool) {
	for i, s := range w.sources {
		if at := slices.IndexFunc(s.inputs, func(in input) bool { return in.id == id }); at >= 0 {
			return i, s.inputs[at].Name, s.inputs[at].spoke, true
		}
	}
	return 0, "", 0, false
}
