//go:build !(wasm && weirasm)

package field

// quick fills in r.found if the first size bytes of r.text have the shape
// r.steps, with no exponent, escape, array or object in a gap.
//
//nolint:gocognit,funlen // in Wasm, a call costs as much as a whole field does here
func quick(r *Reader, size int) bool {
	text, steps, at := r.text, r.steps, 0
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
		digits, scale := uint64(0), notDecimal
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
				scale = notDecimal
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
			for ; n == 8 && at <= size; at += n {
				w = text.word(at)
				n = plainBytes(w)
			}
			if at++; byteAt(w, n) != '"' {
				return false
			}
		case uint32(w) == nullWord || uint32(w) == trueWord:
			at += 4
		case w&(1<<40-1) == falseWord:
			at += 5
		default:
			return false
		}
		if then > gap {
			f := &r.found[then.index()]
			f.span, f.digits, f.scale = spanOf(start, at), int64(digits)^int64(-minus)+int64(minus), scale
		}
	}
	return false
}

// pushDigits puts the first n bytes of w after digits.
func pushDigits(digits, w uint64, n int) uint64 { return digits*powers[n&15] + digitValue(w, n) }

// byteAt returns the n-th byte of w, n being 0 to 7, or the first if n is 8.
func byteAt(w uint64, n int) byte { return byte(w >> (uint(8*n) & 63)) }
