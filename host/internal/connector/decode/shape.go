package decode

import (
	"encoding/binary"
	"math/bits"
)

const (
	// gapBytes is the text that one step compares, and stepBytes all that it may look at before it checks the length again.
	gapBytes, stepBytes = 16, 64
	// maxShapeBytes is the longest value whose shape is learnt.
	maxShapeBytes = 16 << 10
	// maxRest bounds how many values are passed over after shapes have failed to match.
	maxRest = 255
)

// Shape is a quick way to tell that a value is valid JSON. Values from one writer mostly differ
// only in their scalars, so it compares the text between those with an earlier value's, and checks
// the scalars alone. The zero Shape matches nothing.
type Shape struct {
	steps []shapeStep
	// rest counts down the values to pass over, from pause, which doubles while nothing matches.
	rest, pause int
}

// shapeStep is some fixed text, perhaps followed by any scalar.
type shapeStep struct {
	text, mask [2]uint64
	length     uint8
	scalar     bool
}

// Learn adopts the shape of a value that is valid JSON, unless shapes have not been paying.
func (s *Shape) Learn(value []byte) {
	s.steps = s.steps[:0]
	if s.rest > 0 {
		s.rest--
		return
	}
	s.rest, s.pause = s.pause, min(2*s.pause+1, maxRest)
	if len(value) > maxShapeBytes || indexCROrLF(value) >= 0 || !isASCII(value) {
		return
	}
	gap := 0
	for i := 0; i < len(value); {
		switch c := value[i]; c {
		case '{', '}', '[', ']', ',', ':', ' ', '\t':
			i++
		default:
			end := skipValue(value, i, 0)
			if isName := is(value, skipSpace(value, end), ':'); !isName {
				s.add(value[gap:i], true)
				gap = end
			}
			i = end
		}
	}
	s.add(value[gap:], false)
}

func (s *Shape) add(gap []byte, scalar bool) {
	for ; len(gap) > gapBytes; gap = gap[gapBytes:] {
		s.add(gap[:gapBytes], false)
	}
	step := shapeStep{length: uint8(len(gap)), scalar: scalar}
	for i, c := range gap {
		step.text[i/8] |= uint64(c) << (i % 8 * 8)
		step.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	s.steps = append(s.steps, step)
}

// Match returns the length of the value that starts b, if that has this shape and is ASCII. Such a
// value is valid JSON and has no line break. Otherwise, and near the end of b, it returns -1.
func (s *Shape) Match(b []byte) int {
	at, last := 0, len(b)-stepBytes
	for n := range s.steps {
		step := &s.steps[n]
		if at < 0 || at > last {
			return -1
		}
		w := (*[stepBytes]byte)(b[at : at+stepBytes])
		if (word(w, 0)^step.text[0])&step.mask[0]|(word(w, 8)^step.text[1])&step.mask[1] != 0 {
			return -1
		}
		i := uint(step.length) % (2 * gapBytes)
		if !step.scalar {
			at += int(i)
			continue
		}
		// The usual scalars are passed without a loop or a call.
		switch c := w[i]; {
		case c-'1' < 9:
			end := i + digitsIn(w, i)
			if w[end%stepBytes] == '.' {
				if fraction := digitsIn(w, (end+1)%(2*gapBytes)); fraction > 0 && end+1 < 2*gapBytes {
					end += 1 + fraction
				}
			}
			if next := w[end%stepBytes]; next == ',' || next == '}' {
				at += int(end)
				continue
			}
		case c == '"':
			if end := i + 1 + plainIn(w, i+1); w[end%stepBytes] == '"' {
				at += int(end) + 1
				continue
			}
		case string(w[i:i+4]) == "true":
			at += int(i) + 4
			continue
		}
		at = skipASCIIScalar(b, at+int(i))
	}
	if at <= 0 {
		return -1
	}
	s.rest, s.pause = 0, s.pause/2
	return at
}

func word(w *[stepBytes]byte, i uint) uint64 { return binary.LittleEndian.Uint64(w[i : i+8]) }

// digitsIn counts the digits from i on, up to 16.
func digitsIn(w *[stepBytes]byte, i uint) (n uint) {
	for range 2 {
		x := binary.LittleEndian.Uint64(w[i+n:]) ^ lowBits*'0'
		if n += uint(bits.TrailingZeros64((x+lowBits*0x76|x)&highBits)) / 8; n < 8 {
			break
		}
	}
	return n
}

// plainIn counts the ASCII bytes from i on that stand for themselves in a string, up to 16.
func plainIn(w *[stepBytes]byte, i uint) (n uint) {
	for range 2 {
		x := binary.LittleEndian.Uint64(w[i+n:])
		if n += uint(bits.TrailingZeros64(((x^lowBits*2-lowBits*0x21)|(x^lowBits*'\\'-lowBits)|x)&highBits)) / 8; n < 8 {
			break
		}
	}
	return n
}

func skipASCIIScalar(b []byte, i int) int {
	if b[i] == '{' || b[i] == '[' {
		return -1
	}
	end := skipValue(b, i, 0)
	if end < 0 || b[i] == '"' && !isASCII(b[i:end]) {
		return -1
	}
	return end
}
