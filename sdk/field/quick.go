//go:build !(wasm && weirasm)

package field

import "unsafe"

// quick reads records of r.text while they have the shape r.steps, with no
// exponent, escape, array or object in a gap, and returns how many did. A
// record's cells are stride bytes apart, and follow those of the one before.
func quick(r *Reader, records []Span, cells *Cell, stride uintptr) int {
	for i, record := range records {
		if !quickRecord(r, record, cells, uintptr(i)*unsafe.Sizeof(Cell{}), stride) {
			return i
		}
	}
	return len(records)
}

//nolint:gocognit,funlen // in Wasm, a call costs as much as a whole field does here
func quickRecord(r *Reader, record Span, cells *Cell, offset, stride uintptr) bool {
	text, steps := r.text, r.steps
	at, size := record.Start(), record.End()
	for i := range steps {
		st := &steps[i]
		plan, differ := st.plan, text.word(at)^st.first
		if at += plan.size(); plan.size() <= 8 {
			differ <<= uint(-8*plan) & 63
		} else {
			differ |= text.word(at-8) ^ st.last
		}
		then := plan.sequel()
		if differ != 0 || at > size || then == last {
			return differ == 0 && at == size
		}
		if then == moreText {
			continue
		}

		start, w := at, text.word(at)
		digits, scale := uint64(0), int(FormText)
		minus := isByte(w, '-')
		if minus != 0 {
			at++
			w = text.word(at)
		}
		switch n := digitBytes(w); {
		case n > 0:
			if byte(w) == '0' && n > 1 {
				return false
			}
			if scale = 0; then > gap {
				digits = digitValue(w, n)
			}
			if at += n; n == 8 {
				w = text.word(at)
				n = digitBytes(w)
				at, digits = at+n, pushDigits(digits, w, n)
			}
			for ; n == 8 && at <= size; at += n {
				w = text.word(at)
				n = digitBytes(w)
				digits = pushDigits(digits, w, n)
			}
			count := at - start - minus
			if byteAt(w, n) == '.' {
				w = text.word(at + 1)
				if n = digitBytes(w); n == 0 {
					return false
				}
				for scale, digits = n, pushDigits(digits, w, n); n == 8 && at+scale <= size; scale += n {
					w = text.word(at + 1 + scale)
					n = digitBytes(w)
					digits = pushDigits(digits, w, n)
				}
				at += 1 + scale
			}
			if count+scale > maxDigits {
				scale = int(FormLong)
			}
		case minus != 0:
			return false
		case byte(w) == '"':
			n = plainBytes(w | 0x40) // the quote becomes a letter
			if at += n; n == 8 {
				w = text.word(at)
				n = plainBytes(w)
				at += n
			}
			for n == 8 && at <= size && specials(text.word(at))|specials(text.word(at+8)) == 0 {
				at += 16
			}
			for ; n == 8 && at <= size; at += n {
				w = text.word(at)
				n = plainBytes(w)
			}
			if at++; byteAt(w, n) != '"' {
				return false
			}
		case uint32(w) == nullWord:
			at += 4
			scale = int(FormNull)
		case uint32(w) == trueWord:
			at += 4
			digits = 1
			scale = int(FormBool)
		case w&(1<<40-1) == falseWord:
			at += 5
			scale = int(FormBool)
		default:
			return false
		}
		if then > gap {
			cell := (*Cell)(unsafe.Add(unsafe.Pointer(cells), offset+uintptr(then.index())*stride))
			*cell = Cell{SpanOf(start, at), int64(digits) ^ int64(-minus) + int64(minus), Form(scale)}
		}
	}
	return false
}

// pushDigits puts the first n bytes of w after digits.
func pushDigits(digits, w uint64, n int) uint64 { return digits*powers[n&15] + digitValue(w, n) }

// byteAt returns the n-th byte of w, n being 0 to 7, or the first if n is 8.
func byteAt(w uint64, n int) byte { return byte(w >> (uint(8*n) & 63)) }
