package field

// A shape is a valid record with its values cut out, as a list of steps.
// Whatever has the same text round other valid values is valid too, and has its
// fields in the same gaps.

const (
	// shapeCount is how many shapes a Reader remembers.
	shapeCount = 4
	// maxSteps bounds the memory of a shape. Wider records are parsed in full each time.
	maxSteps = 1024
	// stepText is the most fixed text in one step.
	stepText = 16
)

// step is from 1 to 16 bytes of fixed text, and what follows it.
type step struct {
	first, last uint64 // the text's first 8 bytes and, if it has more, its last 8
	// ending is the 16 bytes that end with the text, and mask marks the text in them. They are for the assembly.
	ending, mask [2]uint64
	plan         plan
}

// plan is the size of a step's text and its sequel, in one word.
type plan int

func (p plan) size() int      { return int(p & 0xff) }
func (p plan) sequel() sequel { return sequel(p >> 8) }

// sequel is what follows a step's text. Above gap, it is the gap of a wanted field.
type sequel int

const (
	last sequel = iota
	moreText
	gap
)

// index is that of the path whose gap s is.
func (s sequel) index() int { return int(s - gap - 1) }

func newStep(fixed []byte, then sequel) step {
	st := step{first: word(fixed, 0), last: word(fixed, max(len(fixed)-8, 0)), plan: plan(then)<<8 | plan(len(fixed))}
	size := uint(len(fixed))
	st.mask = [2]uint64{^uint64(0) << (8 * (stepText - size)), ^uint64(0) << (8 * (8 - min(size, 8)))}
	st.ending = [2]uint64{st.first << (8 * (stepText - max(size, 8))), st.last << (8 * (8 - min(size, 8)))}
	return st
}

// match reports whether text has a shape, and sets the spans of its fields.
// Unlike quick, it takes any value in a gap.
func (r *Reader) match(shape []step, text []byte) bool {
	at := 0
	for i := range shape {
		st := &shape[i]
		size, then := st.plan.size(), st.plan.sequel()
		if (word(text, at)^st.first)<<(64-8*min(size, 8)) != 0 || size > 8 && word(text, at+size-8) != st.last {
			return false
		}
		if i == 0 {
			clear(r.found)
		}
		start := at + size
		if at = start; then >= gap {
			at = skipValue(text, start, gapDepth)
		}
		if at == invalid || at > len(text) {
			return false
		}
		if then > gap {
			r.found[then.index()].Span = SpanOf(start, at)
		}
	}
	return at == len(text) && len(shape) > 0
}

// The keywords, as words.
const (
	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)
