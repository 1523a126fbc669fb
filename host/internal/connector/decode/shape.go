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
	s.rest = s.pause
	s.pause = min(2*s.pause+1, maxRest)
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
	at := 0
	for steps := s.steps; len(steps) > 0 && at >= 0; {
		var inScalar bool
		at, steps, inScalar = matchShort(steps, b, at)
		if inScalar {
			at = skipASCIIScalar(b, at)
		}
	}
	if at <= 0 {
		return -1
	}
	s.rest = 0
	s.pause /= 2
	return at
}

// matchShort takes steps while their scalars are the usual short ones. It returns the index that it
// got to, or -1, and the steps left. It makes no calls, so that its variables stay in registers.
func matchShort(steps []shapeStep, b []byte, at int) (_ int, _ []shapeStep, inScalar bool) {
	for n := range steps {
		step := &steps[n]
		if at < 0 || at > len(b)-stepBytes {
			return -1, nil, false
		}
		w := (*[stepBytes]byte)(b[at : at+stepBytes])
		if (word(w, 0)^step.text[0])&step.mask[0]|(word(w, 8)^step.text[1])&step.mask[1] != 0 {
			return -1, nil, false
		}
		i := uint(step.length) % (2 * gapBytes)
		if !step.scalar {
			at += int(i)
			continue
		}
		switch x := word(w, i); {
		case byte(x) == '"':
			end := i + 1 + wordStop(word(w, i+1), 0)
			if end == i+9 {
				end += wordStop(word(w, i+9), 0)
			}
			if w[end%stepBytes] == '"' {
				at += int(end) + 1
				continue
			}
		case byte(x)-'1' < 9 || uint16(x) == '0'|'.'<<8:
			others := nonDigits(x ^ lowBits*'0')
			size := uint(bits.TrailingZeros64(others)) / 8
			if size == 8 {
				size += uint(bits.TrailingZeros64(nonDigits(word(w, i+8)^lowBits*'0'))) / 8
			} else if w[(i+size)%stepBytes] == '.' && isDigit(w[(i+size+1)%stepBytes]) {
				size += 1 + uint(bits.TrailingZeros64(nonDigits(word(w, i+size%8+1)^lowBits*'0')))/8
			}
			if next := w[(i+size)%stepBytes]; next == ',' || next == '}' {
				at += int(i + size)
				continue
			}
		case uint32(x) == 't'|'r'<<8|'u'<<16|'e'<<24, uint32(x) == 'n'|'u'<<8|'l'<<16|'l'<<24:
			at += int(i) + 4
			continue
		}
		return at + int(i), steps[n+1:], true
	}
	return at, nil, false
}

func word(w *[stepBytes]byte, i uint) uint64 { return binary.LittleEndian.Uint64(w[i : i+8]) }

func skipASCIIScalar(b []byte, i int) int {
	if b[i] == '{' || b[i] == '[' {
		return -1
	}
	// A long string is most often plain, and then takes one pass.
	for at := i + 1; b[i] == '"' && at <= len(b)-16; at += 16 {
		x, y := binary.LittleEndian.Uint64(b[at:at+8]), binary.LittleEndian.Uint64(b[at+8:at+16])
		first, second := specialBytes(x)|x&highBits, specialBytes(y)|y&highBits
		if first|second == 0 {
			continue
		}
		size := bits.TrailingZeros64(first) / 8
		if end := at + size + size/8*(bits.TrailingZeros64(second)/8); b[end] == '"' {
			return end + 1
		}
		break
	}
	end := skipValue(b, i, 0)
	if end < 0 || b[i] == '"' && !isASCII(b[i:end]) {
		return -1
	}
	return end
}
