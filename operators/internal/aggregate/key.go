package aggregate

import (
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// A key is the JSON of each value to group by, or nothing for null, with keySeparator between them.
const keySeparator = 1

// nullKey is the key, as the host has it, of a query with no "by".
var nullKey = []byte("null")

// keyPart splits the first value off a key.
func keyPart(key []byte) (part field.Value, rest []byte) {
	for i, c := range key {
		if c == keySeparator {
			return key[:i], key[i+1:]
		}
	}
	return key, nil
}

// oddlySpelt reports whether a value may have a plainer spelling than its text, which has size bytes.
func oddlySpelt(c *field.Cell, size int) bool {
	return c.Form < field.FormText || c.Form > 0 && c.Digits%10 == 0 || c.Form == 0 && c.Digits == 0 && size > 1
}

// appendPlainKey appends the one spelling that equal keys share.
func appendPlainKey(dst, key []byte, parts int) []byte {
	for i := range parts {
		if i > 0 {
			dst = append(dst, keySeparator)
		}
		var part field.Value
		part, key = keyPart(key)
		dst = appendPlain(dst, part)
	}
	return dst
}

func appendPlain(dst []byte, v field.Value) []byte {
	for _, c := range v {
		if c-'0' > 9 {
			return keyed.AppendCanonical(dst, v)
		}
	}
	return append(dst, v...) // a whole number, or nothing
}

// keyIn returns a cell's key, which is valid until q.key is used again.
func (q *query) keyIn(cell []int64, text []byte) []byte {
	if cell[cellKeyA] == longKey {
		return textAt(text, cell[cellKeyB])
	}
	q.key = keys.AppendShort(q.key[:0], cell[cellKeyA], cell[cellKeyB])
	return q.key
}

// appendCellKey appends a cell's key as the host has it.
func (q *query) appendCellKey(dst []byte, cell []int64, text []byte) []byte {
	a, odd := cell[cellKeyA], cell[cellTally]&tallyOdd != 0
	if len(q.by) == 1 && !odd && a != longKey && a != 0 {
		return keys.AppendShort(dst, a, cell[cellKeyB])
	}
	key := q.keyIn(cell, text)
	if odd {
		key = appendPlainKey(nil, key, len(q.by))
	}
	return q.appendHostKey(dst, key)
}

// appendHostKey appends a plain key as the host has it: as JSON or, if that is too long, as a hash of it.
func (q *query) appendHostKey(dst, key []byte) []byte {
	start := len(dst)
	dst = q.appendKeyJSON(dst, key)
	if len(dst)-start <= envelope.MaxKey {
		return dst
	}
	dst = append(dst[:start], `"a long key, `...)
	dst = append(strconv.AppendUint(dst, keys.HashLong(key), 16), '-')
	return append(strconv.AppendUint(dst, keys.HashLong(key[3:]), 16), '"')
}

// appendKeyJSON appends a key's one value, or an array of its several.
func (q *query) appendKeyJSON(dst, key []byte) []byte {
	if len(q.by) <= 1 {
		return row.AppendValue(dst, key)
	}
	opener := byte('[')
	for range q.by {
		var part field.Value
		part, key = keyPart(key)
		dst = row.AppendValue(append(dst, opener), part)
		opener = ','
	}
	return append(dst, ']')
}

// keyFrom undoes appendKeyJSON.
func (q *query) keyFrom(v field.Value) (key []byte) {
	parts := []field.Value{v}
	if len(q.by) > 1 {
		parts = slices.Collect(v.Elements())
	}
	for i, part := range parts {
		if i > 0 {
			key = append(key, keySeparator)
		}
		if part.Kind() != field.Null {
			key = append(key, part...)
		}
	}
	return key
}

// appendSpelling saves a key as it was written, unless the host has it so.
func (q *query) appendSpelling(dst, key []byte, plain bool) []byte {
	if plain && len(key) <= envelope.MaxKey/2 {
		return dst
	}
	return q.appendKeyJSON(append(dst, `,"written":`...), key)
}

// savedKey returns an entry's key as it was written.
func (q *query) savedKey(e kept.Entry) []byte {
	if written := e.Get("written"); written != nil {
		return q.keyFrom(written)
	}
	return q.keyFrom(e.Key)
}

// appendKeyFields appends a key as a row has it.
func (q *query) appendKeyFields(dst, key []byte) []byte {
	for i := range q.by {
		part := field.Value(key)
		if i+1 < len(q.by) {
			part, key = keyPart(key)
		}
		dst = row.AppendValue(q.labels.Append(dst, i), part)
	}
	return dst
}

// isPlainText reports whether the words of a key of one value are a string with no escapes.
func isPlainText(a, b int64) bool {
	const ones = 0x0101010101010101
	x, y := uint64(a)^'\\'*ones, uint64(b)^'\\'*ones
	return byte(a) == '"' && ((x-ones)&^x|(y-ones)&^y)&(0x80*ones) == 0
}

// appendSortKey appends bytes that sort as the key does.
func appendSortKey(dst, key []byte, parts int) []byte {
	for range parts - 1 {
		var part field.Value
		part, key = keyPart(key)
		dst = order.AppendKey(dst, part)
	}
	return order.AppendKey(dst, key)
}
