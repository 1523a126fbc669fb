package field

const (
	// shapeCount is how many layouts a Reader remembers.
	shapeCount = 4
	// maxSteps bounds the memory of a shape. Wider records are parsed in full each time.
	maxSteps = 1024
	// stepText is the most fixed text in one step.
	stepText = 16
)

// shape is a valid record with its values cut out. Whatever has the same text
// round other valid values is valid too, with its fields in the same gaps.
type shape struct {
	steps []step
	spans []span
}

// step is some fixed text, then a gap for a value.
type step struct {
	words, masks [2]uint64
	size         int
	gap          gap
	span         *span
}

// gap says what a step's value was when the shape was learnt. It is a guess
// at the next, where any value will do.
type gap int

const (
	noGap gap = iota // more fixed text follows, or the end
	stringGap
	numberGap
	otherGap
)

// match reports whether the first size bytes of text have this shape, and fills in its spans.
func (s *shape) match(text []byte, size int) bool {
	at := 0
	for i := range s.steps {
		st := &s.steps[i]
		if (word(text, at)^st.words[0])&st.masks[0]|(word(text, at+8)^st.words[1])&st.masks[1] != 0 {
			return false
		}
		at += st.size
		start, quick := at, false
		switch st.gap {
		case numberGap:
			at += isByte(word(text, at), '-')
			first := word(text, at)
			n := digitBytes(first)
			n += n >> 3 * digitBytes(word(text, at+8))
			at += n
			point := isByte(word(text, at), '.')
			fraction := digitBytes(word(text, at+1)) * point
			at += point + fraction
			// No digits, a leading zero, nothing after the point, or more to come.
			next := word(text, at)
			quick = (n-1)|-(isByte(first, '0')*(n-1))|(fraction-point)|(isByte(next, ',')+isByte(next, '}')-1) >= 0
		case stringGap:
			n := plainBytes(word(text, at+1))
			n += n >> 3 * plainBytes(word(text, at+9))
			n += n >> 4 * plainBytes(word(text, at+17))
			quick = isByte(word(text, at), '"')&isByte(word(text, at+1+n), '"') != 0
			at += n + 2
		case noGap:
			quick = true
		}
		if !quick {
			at = skipValue(text[:size], start, gapDepth)
		}
		if uint(at) > uint(size) { // invalid is negative
			return false
		}
		*st.span = span{start, at}
	}
	return at == size && len(s.steps) > 0
}

// add appends steps for some fixed text and the gap that follows it.
func (s *shape) add(fixed []byte, g gap, slot int) {
	for len(fixed) > stepText && len(s.steps) <= maxSteps {
		s.add(fixed[:stepText], noGap, 0)
		fixed = fixed[stepText:]
	}
	if len(s.steps) > maxSteps {
		return
	}
	n := uint(len(fixed))
	s.steps = append(s.steps, step{
		words: [2]uint64{word(fixed, 0), word(fixed, 8)},
		masks: [2]uint64{1<<(8*n) - 1, 1<<(8*(max(n, 8)-8)) - 1},
		size:  len(fixed), gap: g, span: &s.spans[slot],
	})
}
