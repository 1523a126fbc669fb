package decode

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// This file is the innermost loop of reading CSV. It makes no calls, and works on arrays
// of a fixed size, so that its variables stay in registers and its indexes need no checks.

// shortColumn is what that loop needs of a column.
type shortColumn struct {
	key [2 * shortText]byte
	// keyBytes is 0 if the loop must leave the column alone.
	keyBytes uint8
}

// scales has 1, 0.1 and so on, and then their negatives.
var scales = func() (s [16]float64) {
	for i := range 8 {
		s[i] = math.Pow10(-i)
		s[i+8] = -s[i]
	}
	return s
}()

// notANumber is a variable because math.NaN is a call.
var notANumber = math.NaN()

// place is how far a row has got: the next column, and the indexes in the input and in the output.
type place struct{ column, in, out int }

// shortCells writes cells for as long as they are short words or short numbers, and each is
// followed by what it should be. It returns the place after the last such cell's delimiter.
func (t *table) shortCells(out, b []byte, at place, mark byte) place {
	columns, values := t.short, t.values[:len(t.short)]
	delimiters := uint64(t.delimiter) * lowBits
	k, i, n := at.column, at.in, at.out
	for ; uint(k) < uint(len(columns)) && i+2*shortText <= len(b) && n+4*shortText <= len(out); k++ {
		col, w, o := &columns[k], (*[2 * shortText]byte)(b[i:]), (*[4 * shortText]byte)(out[n:])
		if col.keyBytes == 0 {
			break
		}
		*(*[2 * shortText]byte)(o[:]) = col.key
		key := uint(col.keyBytes) % (2 * shortText)
		var size, written uint
		if w[0]|0x20-'a' < 26 {
			size = wordStop(binary.LittleEndian.Uint64(w[:]), delimiters)
			if size == 8 {
				size += wordStop(binary.LittleEndian.Uint64(w[8:]), delimiters)
			}
			size %= 2 * shortText
			if w[(size-1)%shortText] == ' ' {
				break
			}
			o[key] = '"'
			*(*[shortText]byte)(o[key+1:]) = [shortText]byte(w[:])
			o[key+1+size] = '"'
			written = size + 2
			values[k] = notANumber
		} else {
			sign := uint(0)
			if w[0] == '-' {
				sign = 1
			}
			x := binary.LittleEndian.Uint64(w[sign:]) ^ lowBits*'0'
			others := nonDigits(x)
			whole := uint(bits.TrailingZeros64(others)) / 8
			if whole == 0 || whole > 1 && byte(x) == 0 {
				break
			}
			*(*[shortText]byte)(o[key:]) = [shortText]byte(w[:])
			size = whole
			switch {
			case whole == 8:
				y := binary.LittleEndian.Uint64(w[sign+8:]) ^ lowBits*'0'
				more := uint(bits.TrailingZeros64(nonDigits(y)|1<<63)) / 8
				size += more
				values[k] = (digitsValue(x)*powersOfTen[more] + digitsValue(y<<(64-8*more))) * scales[8*sign]
			case w[(sign+whole)%shortText] == mark:
				size = uint(bits.TrailingZeros64(others&(others-1))) / 8
				if size == whole+1 {
					return place{k, i, n}
				}
				o[(key+sign+whole)%(4*shortText)] = '.'
				before := uint64(1)<<(8*whole%64) - 1
				x = x&^(before<<8|0xff) | x&before<<8
				values[k] = digitsValue(x<<((64-8*size)%64)) * scales[(8*sign+size-whole-1)%16]
			default:
				values[k] = digitsValue(x<<((64-8*size)%64)) * scales[8*sign]
			}
			size += sign
			written = size
		}
		if next := w[size%(2*shortText)]; k < len(columns)-1 && next != byte(delimiters) || k == len(columns)-1 && next != '\n' && next != '\r' {
			break
		}
		i += int(size) + 1
		n += int(key + written)
	}
	return place{k, i, n}
}

// wordStop returns the index of the first byte of eight that is a delimiter, is beyond ASCII or needs an escape, or 8.
func wordStop(x, delimiters uint64) uint {
	return uint(bits.TrailingZeros64(((x^lowBits*2-lowBits*0x21)|(x^lowBits*'\\'-lowBits)|(x^delimiters-lowBits)|x)&highBits)) / 8
}

// nonDigits sets the high bit of each byte that is above 9. Bits after one that is above 137 mean nothing.
func nonDigits(x uint64) uint64 { return (x + lowBits*0x76 | x) & highBits }

// digitsValue reads eight bytes from 0 to 9, of which the first is the highest.
func digitsValue(x uint64) float64 {
	x = x * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	x = x * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return float64(int64(x * (10000<<32 + 1) >> 32))
}
