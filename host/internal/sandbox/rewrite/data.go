package rewrite

import (
	"cmp"
	"math"
	"slices"
)

// dataSegment is a data segment whose head gives its kind and any offset.
type dataSegment struct {
	head    code
	content []byte
	address int64 // where it goes in memory, or unplaced
}

// unplaced marks a segment that is passive, or whose address is not a plain number.
const unplaced = math.MaxInt64 / 2

func (s dataSegment) end() int64 { return s.address + int64(len(s.content)) }

func (m *module) readData() {
	var segments []dataSegment
	for n := m.count("data segments", maxSegments); n > 0 && m.err == nil; n-- {
		segments = append(segments, m.readDataSegment())
	}
	// Code can name segments only if they are counted. Gaps are zero only in a new memory.
	if !m.hasCount && !slices.ContainsFunc(m.info.Imports, func(s Symbol) bool { return s.Kind == Memory }) {
		segments = join(segments)
		m.image = imageOf(segments, min(int64(m.info.Pages)<<16, int64(len(m.data))+maxImageGaps))
	}
	for _, s := range segments {
		m.out[sectionData].add(s.head.sized(s.content))
	}
}

// imageOf returns what segments make of a new memory, or nil unless all lie within a limit.
func imageOf(segments []dataSegment, limit int64) []byte {
	var size int64
	for _, s := range segments {
		size = max(size, s.end())
	}
	if size > limit {
		return nil
	}
	image := make([]byte, size)
	for _, s := range segments {
		copy(image[s.address:], s.content)
	}
	return image
}

// join merges segments that lie close together, unless their order could matter.
// Go emits tens of thousands, and each costs time whenever an instance is made.
func join(segments []dataSegment) []dataSegment {
	sorted := slices.Clone(segments)
	slices.SortStableFunc(sorted, func(a, b dataSegment) int { return cmp.Compare(a.address, b.address) })
	var joined []dataSegment
	for _, next := range sorted {
		gap := int64(math.MaxInt64)
		if len(joined) > 0 {
			gap = next.address - joined[len(joined)-1].end()
		}
		switch {
		case gap < 0 || next.address == unplaced:
			return segments
		case gap > maxGap:
			joined = append(joined, next)
		default:
			last := &joined[len(joined)-1]
			last.content = append(append(last.content, make([]byte, gap)...), next.content...)
		}
	}
	return joined
}

func (m *module) readDataSegment() dataSegment {
	const passive, namesMemory = 1, 2
	flags := m.index("kind of data segment", 3)
	s := dataSegment{head: code{}.u32(flags), address: unplaced}
	if flags == namesMemory {
		s.head = s.head.u32(m.index("memory", m.memories))
	}
	if flags != passive {
		if ahead := m.reader; ahead.byte() == opI32Const {
			s.address = int64(uint32(ahead.signed(32)))
		}
		s.head = m.readConstant(s.head)
	}
	s.content = slices.Clip(m.bytes(m.u32())) // so that appending copies it
	return s
}
