package aggregate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/sdk/field"
)

const (
	// fewValues are searched one by one.
	fewValues = 8
	// pageBytes is about the most of a set that is saved at a time.
	pageBytes = 8 << 10
)

// distinct is a set of values in their plain spellings.
type distinct struct {
	// text has them in the order that they came, each followed by a line feed.
	text []byte
	// index is a hash table of a value's hash above one more than its offset. It is nil for a few.
	index []uint64
	count int
	pages []*page
}

// hashOf takes a value whose capacity is at least keys.ShortSize.
func hashOf(value []byte) uint32 {
	if len(value) > keys.ShortSize {
		return uint32(keys.HashLong(value))
	}
	return uint32(keys.Hash(keys.Short(value)))
}

// add takes a value as hashOf does.
func (d *distinct) add(value []byte) {
	if d.index == nil {
		for known := range d.values {
			if string(known) == string(value) {
				return
			}
		}
	} else {
		hash, mask := hashOf(value), uint32(len(d.index)-1)
		at := hash & mask
		for ; d.index[at] != 0; at = (at + 1) & mask {
			if e := d.index[at]; uint32(e>>32) == hash && d.holds(int(uint32(e))-1, value) {
				return
			}
		}
		d.index[at] = uint64(hash)<<32 | uint64(len(d.text)+1)
	}
	d.text = append(append(d.text, value...), '\n')
	d.count++
	if d.count > fewValues && 4*d.count > 3*len(d.index) {
		d.grow()
	}
}

func (d *distinct) holds(offset int, value []byte) bool {
	end := offset + len(value)
	return end < len(d.text) && d.text[end] == '\n' && string(d.text[offset:end]) == string(value)
}

func (d *distinct) grow() {
	old := d.index
	if old == nil {
		d.text = slices.Grow(d.text, keys.ShortSize)
		offset := 0
		for value := range d.values {
			old = append(old, uint64(hashOf(value))<<32|uint64(offset+1))
			offset += len(value) + 1
		}
	}
	d.index = make([]uint64, max(2*len(d.index), 4*fewValues))
	mask := uint32(len(d.index) - 1)
	for _, e := range old {
		at := uint32(e>>32) & mask
		for e != 0 && d.index[at] != 0 {
			at = (at + 1) & mask
		}
		d.index[at] |= e
	}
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
