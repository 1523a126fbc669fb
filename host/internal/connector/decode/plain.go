package decode

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/sdk/abi"
)

// This file is the fast way through ordinary CSV rows. It splits, types and writes a row in
// one pass, eight bytes at a time, and leaves each row that is in any way odd to table.step.

// shortText is the length up to which text is copied as one block.
const shortText = 16

var powersOfTen = func() (powers [32]float64) {
	for i := range powers {
		powers[i] = math.Pow10(i)
	}
	return powers
}()

// takePlain adds the ordinary rows at hand, as step would, within some room.
func (t *table) takePlain(left room) {
	if t.state.AfterCR && is(t.win.bytes(), 0, '\n') {
		t.finishCRLF()
	}
	if t.state.AfterCR || t.state.Units || t.delimiter == ' ' || t.quote != '"' || len(t.columns) == 0 || isDigit(t.delimiter) || t.delimiter == '-' {
		return
	}
	// With a line end ahead, and shortText bytes after that, no scan or copy can run off the window.
	b := t.win.bytes()
	b = b[:min(len(b), left.input+minBuffer)]
	ended := bytes.LastIndexByte(b[:max(len(b)-shortText, 0)], '\n')
	out, origin, at := []byte(t.chunk.Records), t.origin(), 0
	t.row = nil
	for ; left.records > 0 && len(out) < left.bytes && at < min(ended, left.input); left.records-- {
		point, comma := t.state.Point, t.state.Comma
		filled, next := t.plainRow(out[:cap(out)], len(out)+abi.RecordOverhead, b, at)
		if next < 0 || filled-len(out) > abi.MaxRecord {
			t.state.Point = point
			t.state.Comma = comma
			break
		}
		head := out[len(out):filled]
		binary.LittleEndian.PutUint32(head, uint32(len(head)-abi.RecordOverhead))
		binary.LittleEndian.PutUint32(head[4:], origin)
		out = out[:filled]
		at = next
		origin++
		t.addValues()
		t.chunk.Count++
		t.state.Lines++
	}
	t.chunk.Records = out
	t.win.drop(at)
}

// plainRow writes the row at b[i] as an object at out[n]. It returns the indexes after both, or a next of -1.
func (t *table) plainRow(out []byte, n int, b []byte, i int) (filled, next int) {
	first, delimiter, mark := n, t.delimiter, t.rulingMark()
	if mark == delimiter {
		mark = never
	}
	columns, values := t.columns, t.values[:len(t.columns)]
	for k := range columns {
		col := &columns[k]
		if n+len(col.key)+4*shortText > len(out) {
			return 0, -1
		}
		*(*[shortText]byte)(out[n:]) = [shortText]byte(col.key[:shortText])
		if len(col.key) > shortText {
			copy(out[n:], col.key)
		}
		n += len(col.key)

		start := i
		end, point, value := scanNumber(b, i, mark)
		if c := b[end]; end > start && (c == delimiter || c == '\n' || c == '\r') && !col.text && (t.missing == nil || t.surelyPresent(value, end-start)) {
			*(*[shortText]byte)(out[n:]) = [shortText]byte(b[start:])
			if end-start > shortText {
				copy(out[n:], b[start:end])
			}
			if point > 0 {
				out[n+point-start] = '.'
			}
			n += end - start
			values[k] = value
			i = end
		} else if n, i = t.plainText(out, n, b, i, k); i < 0 {
			return 0, -1
		}

		if k == 0 && t.isNotable(b[start:i]) || (b[i] == delimiter && delimiter != never) != (k < len(columns)-1) {
			return 0, -1
		}
		i++
	}
	if b[i-1] == '\r' {
		i++
	}
	if b[i-1] != '\n' {
		return 0, -1
	}
	out[first] = '{' // in place of the first key's comma
	out[n] = '}'
	return n + 1, i
}

// isNotable reports whether a first cell, as written, may start a row that is no record, or hide one that does.
func (t *table) isNotable(written []byte) bool {
	if is(written, 0, '"') {
		written = written[1 : len(written)-1]
	}
	return len(written) == 0 || written[0] == 0xef || written[0] == ' ' || written[len(written)-1] == ' ' || t.notable.has(written)
}

// surelyPresent reports whether a number of so many characters is no marker of a missing value.
func (t *table) surelyPresent(value float64, length int) bool {
	const exactDigits = 15
	return length <= exactDigits && !slices.Contains(t.missingValues, value)
}

// scanNumber reads what table.plain would take, of up to safeDigits digits. It returns the index after
// that, or i if there is none, and the index of its decimal mark, or 0.
func scanNumber(b []byte, i int, mark byte) (end, point int, value float64) {
	start, sign := i, 1.0
	if b[i] == '-' {
		sign = -1
		start++
	}
	if !isDigit(b[start]) {
		return i, 0, 0
	}
	end = start
	for {
		x := binary.LittleEndian.Uint64(b[end:]) ^ lowBits*'0'
		n := bits.TrailingZeros64((x+lowBits*0x76|x)&highBits) / 8
		x <<= uint(64 - 8*n)
		x = (x * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff) * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32
		value = value*powersOfTen[n%32] + float64(int64(x))
		end += n
		if n == 8 {
			continue
		}
		if point > 0 || b[end] != mark || mark == never || !isDigit(b[end+1]) {
			break
		}
		point = end
		end++
	}
	if end-i > safeDigits || b[start] == '0' && isDigit(b[start+1]) {
		return i, 0, 0
	}
	if point > 0 {
		value /= powersOfTen[(end-point-1)%32]
	}
	return end, point, sign * value
}

// plainText writes the cell of column k at b[i], which is no plain number, at out[n].
// It returns the indexes after both, or a next of -1.
func (t *table) plainText(out []byte, n int, b []byte, i, k int) (filled, next int) {
	col, quoted, stop := &t.columns[k], b[i] == '"', uint64(t.delimiter)*lowBits
	if quoted {
		stop = '"' * lowBits
		i++
	}
	start, seen := i, uint64(0)
	for {
		x := binary.LittleEndian.Uint64(b[i:])
		seen |= x
		stops := specialBytes(x) | (x^stop-lowBits)&^(x^stop)&highBits
		i += bits.TrailingZeros64(stops) / 8
		if stops != 0 {
			break
		}
	}
	text := b[start:i]
	if quoted && b[i] != '"' || seen&highBits != 0 && !utf8.Valid(text) || n+len(text)+4*shortText > len(out) {
		return 0, -1
	}
	if quoted {
		i++
	}
	if len(text) == 0 && col.unnamed {
		t.values[k] = math.NaN()
		return n - len(col.key), i
	}
	if !isWord(text) || t.missing != nil && t.isMissing(text) {
		written, ok := t.appendValue(out[:n], text, cell{quoted: quoted}, k)
		if !ok || col.unnamed && isBlank(text) {
			return 0, -1
		}
		return len(written), i
	}
	t.values[k] = math.NaN()
	out[n] = '"'
	*(*[shortText]byte)(out[n+1:]) = [shortText]byte(b[start:])
	if len(text) > shortText {
		copy(out[n+1:], text)
	}
	n += len(text) + 1
	out[n] = '"'
	return n + 1, i
}

// isWord reports whether a cell is surely text as it stands: it starts with a letter, or is like a date or a time.
func isWord(text []byte) bool {
	if len(text) == 0 || text[len(text)-1] == ' ' {
		return false
	}
	if text[0]|0x20-'a' < 26 {
		return true
	}
	return isDigit(text[0]) && !startsLikeNumber(text) && text[len(text)-1] > '/' && text[len(text)-1] < utf8.RuneSelf
}
