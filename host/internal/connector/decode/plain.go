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
	if t.state.AfterCR || t.state.Units || t.delimiter == ' ' || t.quote != '"' || len(t.columns) == 0 || isDigit(t.delimiter) || t.delimiter == '-' || t.delimiter|0x20-'a' < 26 {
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
		mark := t.rulingMark()
		if mark == t.delimiter || mark == never {
			mark = '0' // which never follows the digits
		}
		filled, next := t.plainRow(out[:cap(out)], len(out)+abi.RecordOverhead, b, at, mark)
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
func (t *table) plainRow(out []byte, n int, b []byte, i int, mark byte) (filled, next int) {
	if t.mayBeNotable(b[i]) && t.isNotable(b[i:]) {
		return 0, -1
	}
	at := t.shortCells(out, b, place{in: i, out: n}, mark)
	for at.column < len(t.columns) {
		at = t.plainCell(out, b, at, mark)
		if at.in < 0 {
			return 0, -1
		}
		at = t.shortCells(out, b, at, mark)
	}
	if b[at.in-1] == '\r' {
		at.in++
	}
	if b[at.in-1] != '\n' {
		return 0, -1
	}
	out[n] = '{' // in place of the first key's comma
	out[at.out] = '}'
	return at.out + 1, at.in
}

// plainCell writes a cell of any length. It returns the place after its delimiter, or an index of -1.
func (t *table) plainCell(out, b []byte, at place, mark byte) place {
	col, failed := &t.columns[at.column], place{in: -1}
	if at.out+len(col.key)+4*shortText > len(out) {
		return failed
	}
	n := at.out + copy(out[at.out:], col.key)
	end, point, value := scanNumber(b, at.in, mark)
	if c := b[end]; end > at.in && (c == t.delimiter || isLineEnd(c)) && !col.text && (len(t.missing) == 0 || t.surelyPresent(value, end-at.in)) {
		copy(out[n:], b[at.in:end])
		if point > 0 {
			out[n+point-at.in] = '.'
		}
		n += end - at.in
		t.values[at.column] = value
	} else {
		n, end = t.plainText(out, n, b, at.in, at.column)
	}
	if end < 0 || (b[end] == t.delimiter && t.delimiter != never) != (at.column < len(t.columns)-1) {
		return failed
	}
	return place{at.column + 1, end + 1, n}
}

// mayBeNotable rules out most rows by their first byte.
func (t *table) mayBeNotable(first byte) bool {
	return !isDigit(first) && first|0x20-'a' >= 26 || t.notable.hasInitial(first)
}

// isNotable reports whether the first cell of a row may show it to be no record, or hide that.
func (t *table) isNotable(row []byte) bool {
	stop := t.delimiter
	if row[0] == '"' {
		stop = '"'
		row = row[1:]
	}
	end := 0
	for row[end] != stop && row[end] >= ' ' {
		end++
	}
	return end == 0 || row[0] == 0xef || row[0] == ' ' || row[end-1] == ' ' || t.notable.has(row[:end])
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
		n := bits.TrailingZeros64(nonDigits(x)) / 8
		value = value*powersOfTen[n%32] + digitsValue(x<<uint(64-8*n))
		end += n
		if n == 8 {
			continue
		}
		if point > 0 || b[end] != mark || !isDigit(b[end+1]) {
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
	if !isWord(text) || t.isMissing(text) {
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
