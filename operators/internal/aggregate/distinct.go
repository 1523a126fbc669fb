package aggregate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk/field"
)

const (
	// A set's index grows fourfold up to smallIndex, since most sets are small and allocating is dear in Wasm.
	smallIndex = 256
	// pageBytes is about the most of a set that is saved at a time.
	pageBytes = 8 << 10
)

// distinct is a set of values in their plain spellings.
type distinct struct {
	// text has them in the order that they came, each followed by a line feed.
	text []byte
	// index is a hash table of a value's hash above one more than its offset.
	index []uint64
	count int
	pages []*page
	// These are the first memory of index and text.
	firstIndex [4]uint64
	firstText  [2 * keys.ShortSize]byte
}

func newDistinct() *distinct {
	d := new(distinct)
	d.index = d.firstIndex[:]
	d.text = d.firstText[:0]
	return d
}

// add takes a value whose capacity is at least keys.ShortSize. Each in text has as much.
func (d *distinct) add(value []byte) {
	var hash uint64
	a, b := keys.Short(value)
	short := len(value) <= keys.ShortSize
	if short {
		hash = keys.Hash(a, b) << 32
	} else {
		hash = keys.HashLong(value) << 32
	}
	index, text, mask := d.index, d.text, uint64(len(d.index)-1)
	at := hash >> 32 & mask
	for ; index[at] != 0; at = (at + 1) & mask {
		start := int(uint32(index[at])) - 1
		end := start + len(value)
		if (index[at]^hash)>>32 != 0 || end >= len(text) || text[end] != '\n' {
			continue
		}
		if x, y := keys.Short(text[start:end]); x == a && y == b && (short || keys.SameLong(text[start:end], value)) {
			return
		}
	}
	index[at] = hash | uint64(len(text)+1)
	if cap(text)-len(text) < keys.ShortSize {
		text = slices.Grow(text, keys.ShortSize+min(3*len(text), smallIndex))
	}
	d.text = append(wire.AppendPadded(text, value), '\n')
	d.count++
	if 4*d.count > 3*len(index) {
		d.grow()
	}
}

func (d *distinct) grow() {
	index := make([]uint64, max(2*len(d.index), min(4*len(d.index), smallIndex)))
	mask := uint64(len(index) - 1)
	for _, e := range d.index {
		at := e >> 32 & mask
		for e != 0 && index[at] != 0 {
			at = (at + 1) & mask
		}
		index[at] |= e
	}
	d.index = index
}

func (d *distinct) values(yield func([]byte) bool) {
	start := 0
	for end, c := range d.text {
		if c != '\n' {
			continue
		}
		if !yield(d.text[start:end]) {
			return
		}
		start = end + 1
	}
}

// page is some of a set's text. It is saved by itself, so that only the last is saved again when the set grows.
type page struct {
	kept.Note
	set *distinct
	// owner is the item that has the set, as the state of the measure with this call.
	owner    kept.Item
	call     string
	number   uint64
	from, to int
}

func (d *distinct) addPage(h holding, call string, from int) *page {
	p := &page{Note: kept.Note{Slot: h.slot}, set: d, owner: h.item, call: call, number: uint64(len(d.pages)), from: from, to: len(d.text)}
	d.pages = append(d.pages, p)
	return p
}

// savePages touches those that have the values which are new.
func (d *distinct) savePages(h holding, call string, ledger *kept.Ledger) {
	for {
		var p *page
		if len(d.pages) == 0 {
			p = d.addPage(h, call, 0)
		} else if p = d.pages[len(d.pages)-1]; p.to == len(d.text) {
			return
		} else if p.to-p.from >= pageBytes {
			p = d.addPage(h, call, p.to)
		}
		end := min(p.from+pageBytes, len(d.text)-1)
		p.to = end + bytes.IndexByte(d.text[end:], '\n') + 1
		ledger.Touch(p)
	}
}

func (p *page) AppendName(dst []byte) []byte {
	return kept.AppendOrdinal(append(append(p.owner.AppendName(dst), p.call...), 0), p.number)
}

func (p *page) AppendState(dst []byte) []byte {
	dst = append(kept.AppendLabel(dst, p.call), '[')
	return append(append(dst, bytes.ReplaceAll(p.set.text[p.from:p.to-1], []byte("\n"), []byte(","))...), ']')
}

// readPage is Read for an entry that is a page. Its owner is adopted just before it, and then stands in last.
func (q *query) readPage(e kept.Entry, last *holding) (adopt func() kept.Item, err error) {
	call, _, _ := strings.Cut(string(e.Rest()), "\x00")
	values := e.Get(call)
	if values.Kind() != field.Array {
		return nil, kept.ErrForeign
	}
	return func() kept.Item {
		i := slices.IndexFunc(q.measures, func(m measure) bool { return m.call == call })
		if i < 0 || last.item == nil {
			return nil
		}
		set := last.state(&q.measures[i]).set()
		from := len(set.text)
		for value := range values.Elements() {
			q.key = append(q.key[:0], value...)
			set.add(q.key)
		}
		return set.addPage(*last, q.measures[i].call, from)
	}, nil
}
