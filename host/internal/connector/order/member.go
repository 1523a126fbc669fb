package order

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// Member is a source to merge, or one file of a finite pattern.
type Member struct {
	// Key finds its position in a mark.
	Key string
	// Label is for messages, and Name for metadata.
	Label, Name string
	// Finite says that it is one input, whose reads never wait and always have a mark.
	Finite bool
	Open   func(from connector.Mark) (connector.Source, error)
}

// member holds what was read of a Member, and knows how much of that has been passed on.
type member struct {
	Member
	rank   int
	source connector.Source // nil while a finite one is closed
	inputs map[string]*input
	bytes  int
	// listed says that the source names its inputs, and marked that it can be read again.
	listed, marked bool
	// exhausted says that no more will be read, and complete that there is no more.
	exhausted, complete bool
	done                float64
	// lastSize is the bytes of its latest chunk.
	lastSize int

	// mark lies before chunks, and latest after them. gone has been passed on since mark,
	// and skip is the part of that which an earlier run passed on and this one has yet to read.
	mark, latest connector.Mark
	chunks       []*held
	gone, skip   tallies

	// asked is when the read in progress began, and listened is the time that earlier ones took. Only
	// that time counts as silence: an input that was not asked may have had much to say.
	asked    time.Time
	listened time.Duration
}

func newMember(spec Member, rank int, from position) *member {
	m := &member{
		Member: spec, rank: rank, mark: from.Mark, latest: from.Mark, marked: from.Mark != nil || len(from.Gone) > 0,
		inputs: map[string]*input{}, gone: tallies{}, skip: tallies{},
	}
	maps.Copy(m.gone, from.Gone)
	maps.Copy(m.skip, from.Gone)
	m.input("")
	if from.Done {
		m.end(true)
	}
	return m
}

func (m *member) input(name string) *input {
	in := m.inputs[name]
	if in == nil {
		in = &input{member: m, name: name, index: -1, last: noTime, heard: m.listened, ended: m.listed, caughtUp: !m.listed && !m.Finite}
		m.inputs[name] = in
	}
	return in
}

func (m *member) end(complete bool) {
	m.exhausted = true
	m.complete = complete
	if complete {
		m.done = 1
	}
	for _, in := range m.inputs {
		in.ended = true
	}
}

// newChunk has room for about as much as the last had.
func (m *member) newChunk() *connector.Chunk {
	size := min(m.lastSize, connector.ChunkBytes)
	return &connector.Chunk{Records: make([]byte, 0, size+size/16)}
}

// admit holds the records of a chunk, less what an earlier run passed on. It removes that from
// the chunk's Rejected and Lost too, which the caller must pass on. It returns the records' input.
func (m *member) admit(chunk *connector.Chunk, times *times) *input {
	if m.Finite {
		chunk.Input = ""
		chunk.Inputs = nil
	}
	name := chunk.Input
	h := &held{input: name, records: chunk.Records, place: new(chunk.Place), reading: chunk.Reading, mark: chunk.Mark, covers: tallies{}}
	h.covers.add(name, tally{Records: int64(chunk.Count), Rejected: int64(len(chunk.Rejected)), Lost: chunk.Lost})
	m.chunks = append(m.chunks, h)
	m.lastSize = len(chunk.Records)
	m.done = max(m.done, chunk.Done)
	if chunk.Mark != nil {
		m.latest = chunk.Mark
		m.marked = true
	}
	m.skipGone(h, chunk)
	m.gone.add(name, tally{Rejected: int64(len(chunk.Rejected)), Lost: chunk.Lost})

	h.times = make([]int64, 0, chunk.Count)
	for origin, record := range h.records.All() {
		nanos, err := times.of(record, chunk.IsCSV(origin))
		if err != nil {
			nanos = noTime
			h.reasons = append(h.reasons, err.Error())
		}
		h.times = append(h.times, nanos)
	}
	in := m.input(name)
	if len(h.times) > 0 {
		in.push(h)
	} else {
		h.records = nil
	}
	if chunk.Count > 0 {
		in.heard = m.listened
	}
	if chunk.Inputs != nil {
		m.list(chunk.Inputs)
	} else if !m.listed && !m.Finite {
		in.caughtUp = chunk.Backlog == 0
	}
	return in
}

func (m *member) skipGone(h *held, chunk *connector.Chunk) {
	pending, found := m.skip[chunk.Input]
	if !found {
		return
	}
	if chunk.Place.Unordered { // These may be others, so all are passed on.
		again := tally{Records: pending.Records, Rejected: pending.Rejected}
		m.gone.subtract(chunk.Input, again)
		m.skip.subtract(chunk.Input, again)
		pending = m.skip[chunk.Input]
	}
	skipped := tally{Rejected: min(pending.Rejected, int64(len(chunk.Rejected))), Lost: min(pending.Lost, chunk.Lost)}
	chunk.Rejected = chunk.Rejected[skipped.Rejected:]
	chunk.Lost -= skipped.Lost
	for skipped.Records < pending.Records && len(h.records) > 0 {
		origin, _, rest := h.records.Next()
		if _, at := h.place.At(h.place.First + int64(origin)); at > pending.Furthest {
			break
		}
		h.records = rest
		skipped.Records++
	}
	if len(h.records) > 0 && skipped.Records < pending.Records { // The others are no longer there.
		m.gone.subtract(chunk.Input, tally{Records: pending.Records - skipped.Records})
		skipped.Records = pending.Records
	}
	m.skip.subtract(chunk.Input, skipped)
}

// list takes the source's word on which inputs it has.
func (m *member) list(inputs []provenance.Input) {
	m.listed = true
	for _, in := range m.inputs {
		in.ended = true
	}
	for _, listed := range inputs {
		in := m.input(listed.Name)
		in.ended = false
		in.caughtUp = listed.CaughtUp
	}
	maps.DeleteFunc(m.inputs, func(_ string, in *input) bool { return in.ended && in.count == 0 })
}

// settle moves the mark past the chunks that have been passed on whole, and
// makes one of those that are next to each other behind a chunk that has not.
func (m *member) settle() {
	kept := m.chunks[:0]
	for _, h := range m.chunks {
		if h.passed.Records > 0 {
			m.gone.add(h.input, h.passed)
			h.passed = tally{}
		}
		switch last := len(kept) - 1; {
		case len(h.times) == 0 && last < 0:
			for name, covered := range h.covers {
				m.gone.subtract(name, covered)
			}
			if h.mark != nil {
				m.mark = h.mark
			}
		case len(h.times) == 0 && len(kept[last].times) == 0:
			for name, covered := range h.covers {
				kept[last].covers.add(name, covered)
			}
			if h.mark != nil {
				kept[last].mark = h.mark
			}
		default:
			kept = append(kept, h)
		}
	}
	m.chunks = slices.Delete(m.chunks, len(kept), len(m.chunks))
}

// position returns where to go on from, or false if that is the start or there is no going back.
func (m *member) position() (position, bool) {
	m.settle()
	if m.Finite && m.complete && len(m.chunks) == 0 {
		return position{Done: true}, true
	}
	return position{Mark: m.mark, Gone: m.gone}, m.marked && (m.mark != nil || len(m.gone) > 0)
}

// patience returns how much longer an input that has no records is waited for, which may be for ever.
func (m *member) patience(in *input, idle time.Duration, now time.Time) time.Duration {
	switch {
	case in.ended || in.count > 0:
		return 0
	case !in.caughtUp:
		return forever
	}
	silence := m.listened - in.heard
	if !m.asked.IsZero() {
		silence += now.Sub(m.asked)
	}
	return max(0, idle-silence)
}
