// Package table finds the rows of lookup's file by their keys. It holds only an
// index and the rows used last, so that a host's instances share one copy of the rest.
package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

// The host has read the user's file. It gives one of these lines, and then the rows as records whose origin is their line.
const (
	headCSV  = "weir table 1 csv\n"
	headJSON = "weir table 1 json\n"
)

const (
	maxColumns = 1000
	cachedRows = 4096
	minSlots   = 16
	readSize   = 256 << 10
)

// Table is an indexed file.
type Table struct {
	file io.ReaderAt
	csv  bool
	// columns has those of the key first.
	columns []string
	parts   int // of the key
	// spellings has the column of each name as the file spells it, and usual the names of the row before.
	spellings map[string]int
	usual     []spelt
	seen      []bool // by part of the key

	slots []slot
	count int
	cache [cachedRows]*row
	key   []byte
}

type spelt struct {
	name   string
	column int
}

// slot is where a row is, with its head. It is empty if at is 0.
type slot struct{ hash, at, size uint32 }

type row struct {
	at     uint32
	text   []byte
	key    []byte // empty if it has none
	values []field.Value
}

func (r *row) line() string { return strconv.Itoa(int(binary.LittleEndian.Uint32(r.text[4:]))) }

func (r *row) record() field.Value { return bytes.TrimSpace(r.text[abi.RecordOverhead:]) }

// Index reads the file once. Its rows are to be found by the columns of key.
func Index(file io.ReaderAt, key []string) (*Table, error) {
	t := &Table{
		file: file, columns: key, parts: len(key), seen: make([]bool, len(key)),
		spellings: map[string]int{}, slots: make([]slot, minSlots),
	}
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxUint32), readSize)
	head, _ := in.ReadString('\n')
	if head != headCSV && head != headJSON {
		return nil, errors.New("the table was stored by another release; deploy the application again")
	}
	t.csv = head == headCSV
	r := &row{at: uint32(len(head))}
	for ; ; r.at += uint32(len(r.text)) {
		length, err := in.Peek(4)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		r.resize(abi.RecordOverhead + binary.LittleEndian.Uint32(length))
		if _, err := io.ReadFull(in, r.text); err != nil {
			return nil, err
		}
		if err := t.add(r); err != nil {
			return nil, err
		}
	}
	if missing := slices.Index(t.seen, false); missing >= 0 && len(r.text) > 0 {
		name := t.columns[missing]
		return nil, errors.New("the table has no column " + strconv.Quote(name) + spelling.HintOrList(name, "columns", t.Others()) +
			"\nIf its name differs from the field's, give it as column")
	}
	clear(t.cache[:]) // Those rows were read before all columns were known.
	return t, nil
}

// Others returns the columns that are not the key's.
func (t *Table) Others() []string { return t.columns[t.parts:] }

func (r *row) resize(size uint32) { r.text = slices.Grow(r.text[:0], int(size))[:size] }

func (t *Table) add(r *row) error {
	if r.record().Kind() != field.Object {
		return errors.New("line " + r.line() + " of the table is not a row with named columns")
	}
	t.parse(r)
	if len(t.columns) > maxColumns {
		return errors.New("by line " + r.line() + " the table has over " + strconv.Itoa(maxColumns) + " columns")
	}
	if len(r.key) == 0 {
		return nil
	}
	hash := hashOf(r.key)
	at, other := t.search(r.key, hash)
	if other != nil && !bytes.Equal(other.record(), r.record()) {
		return errors.New("lines " + other.line() + " and " + r.line() + " of the table differ, but both have " + t.describe(r) +
			"; keep one of them, or add to by a field that tells them apart")
	}
	if other == nil {
		t.slots[at] = slot{hash, r.at, uint32(len(r.text))}
		t.count++
	}
	if 3*t.count > 2*len(t.slots) {
		t.grow()
	}
	return nil
}

func (t *Table) describe(r *row) string {
	var parts []string
	for i, name := range t.columns[:t.parts] {
		parts = append(parts, name+" "+spelling.Excerpt(r.values[i]))
	}
	return strings.Join(parts, " and ")
}

func (t *Table) grow() {
	old := t.slots
	t.slots = make([]slot, 2*len(old))
	mask := uint32(len(t.slots) - 1)
	for _, s := range old {
		if s.at == 0 {
			continue
		}
		at := s.hash & mask
		for t.slots[at].at != 0 {
			at = (at + 1) & mask
		}
		t.slots[at] = s
	}
}

// parse sets a row's values and key from its text.
func (t *Table) parse(r *row) {
	clear(r.values)
	position := 0
	for name, value := range r.record().Members() {
		column := t.columnOf(name, position)
		r.values = append(r.values, make([]field.Value, len(t.columns)-len(r.values))...)
		r.values[column] = value
		position++
	}
	r.values = append(r.values, make([]field.Value, len(t.columns)-len(r.values))...)
	r.key = t.appendKey(r.key[:0], r.values[:t.parts])
}

// columnOf adds a column if the name is new.
func (t *Table) columnOf(name field.Value, position int) int {
	if position < len(t.usual) && t.usual[position].name == string(name) {
		return t.usual[position].column
	}
	text := config.Text(name)
	column, known := t.spellings[text]
	if !known {
		column = t.newColumn(text)
		t.spellings[text] = column
	}
	t.usual = append(t.usual[:position], spelt{string(name), column})
	return column
}

// newColumn lets a CSV column stand for a part of the key whose name differs in letter case, unless an earlier one does.
func (t *Table) newColumn(name string) int {
	for part, wanted := range t.columns[:t.parts] {
		if !t.seen[part] && (wanted == name || t.csv && strings.EqualFold(wanted, name)) {
			t.seen[part] = true
			return part
		}
	}
	t.columns = append(t.columns, name)
	return len(t.columns) - 1
}

// appendKey appends nothing if a part is null. A CSV file cannot say whether
// 17 is a number or text, so for one, text that spells a number is that number.
func (t *Table) appendKey(dst []byte, parts []field.Value) []byte {
	for _, v := range parts {
		if v.Kind() <= field.Null {
			return dst[:0]
		}
		if t.csv && v.Kind() == field.String {
			if text := v[1 : len(v)-1]; text.Kind() == field.Number && len(field.Parse(text)) == len(text) && !bytes.ContainsAny(text, "eE") {
				v = text
			}
		}
		dst = order.AppendKey(dst, v)
	}
	return dst
}

func hashOf(key []byte) uint32 {
	hash := uint64(0xcbf29ce484222325)
	for _, c := range key {
		hash = (hash ^ uint64(c)) * 0x100000001b3
	}
	return uint32((hash ^ hash>>32) * 0xbf58476d1ce4e5b9 >> 32)
}

// search returns the row with a key, or else the slot for one.
func (t *Table) search(key []byte, hash uint32) (at uint32, found *row) {
	mask := uint32(len(t.slots) - 1)
	for at = hash & mask; t.slots[at].at != 0; at = (at + 1) & mask {
		if t.slots[at].hash != hash {
			continue
		}
		if r := t.fetch(at); bytes.Equal(r.key, key) {
			return at, r
		}
	}
	return at, nil
}

func (t *Table) fetch(at uint32) *row {
	if t.cache[at%cachedRows] == nil {
		t.cache[at%cachedRows] = new(row)
	}
	r, s := t.cache[at%cachedRows], t.slots[at]
	if r.at != s.at {
		r.at = s.at
		r.resize(s.size)
		if _, err := t.file.ReadAt(r.text, int64(s.at)); err != nil {
			panic(err) // The file never changes, and Index has read this.
		}
		t.parse(r)
	}
	return r
}

// Find returns the values of Others in the row with a key. They are valid until the next call.
func (t *Table) Find(key []field.Value) (values []field.Value, found bool) {
	t.key = t.appendKey(t.key[:0], key)
	if len(t.key) == 0 {
		return nil, false
	}
	_, r := t.search(t.key, hashOf(t.key))
	if r == nil {
		return nil, false
	}
	return r.values[t.parts:], true
}
