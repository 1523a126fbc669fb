package aggregate

import (
	"errors"

	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// The partial sends the merge chunks. A chunk is chunkMagic, the batch's latest
// time, a number of late records, and cells. A cell is its packed span, its
// number of records, its key and the stats of each measure. A key is the JSON
// of each field to group by, followed by keySeparator if there are several.
const (
	chunkMagic   = "weiragg1" // the last byte is the version
	chunkSize    = 32 << 10
	keySeparator = 0
	// maxKey keeps a chunk, and a row, well within the size of a record.
	maxKey = 1 << 20
)

var errLongKey = errors.New("the fields to group by are longer than 1 MiB")

type partial struct {
	*query
	set      fields.Set
	keyAt    []int // indexes in set
	numberAt []int
	clock    *eventClock // nil unless windows go by event time

	cells  keys.Table
	counts []int64 // by cell
	stats  []stats // by cell, then measure
	key    []byte
	chunk  []byte
}

// Partial is the setup of the first stage.
func Partial(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	p := &partial{query: parseQuery(c), key: make([]byte, 0, 64)}
	for _, path := range p.by {
		p.keyAt = append(p.keyAt, p.set.Add(path, field.Missing))
	}
	for _, m := range p.measures {
		p.numberAt = append(p.numberAt, p.set.Add(m.path, field.Number))
	}
	if p.time != nil {
		p.clock = newEventClock(c, p.query, p.set.Add(p.time, field.Missing))
	}
	p.set.Start()
	return sdk.Operator{Record: p.record, EndBatch: p.endBatch, EndInput: p.set.EndInput}, c.Err()
}

func (p *partial) record(record []byte, out *sdk.Output) error {
	if err := p.set.Read(record); err != nil {
		return err
	}
	if p.set.Watching {
		p.set.Watch(record)
	}
	var key []byte
	if len(p.keyAt) == 1 {
		key = p.set.Value(p.keyAt[0])
	} else {
		key = p.joinKey()
	}
	if len(key) > maxKey {
		return errLongKey
	}
	var tag int64
	if p.clock != nil {
		var err error
		if tag, err = p.clock.place(p.set.Value(p.clock.index), out.Clock()); tag == never {
			return err
		}
	}
	cell, added := p.cells.Find(key, tag)
	if added {
		p.counts, p.stats = append(p.counts, 0), extend(p.stats, len(p.measures))
	}
	p.counts[cell]++
	for i, at := range p.numberAt {
		s, v := &p.stats[cell*len(p.numberAt)+i], p.set.Value(at)
		if digits, scale, ok := v.Decimal(); ok {
			s.sum.Add(digits, scale)
		} else if !s.addUnusual(v) {
			continue
		}
		s.n++
		if extremes := p.measures[i].extremes; extremes || out.Sampled() {
			s.addDetail(v, extremes)
		}
	}
	return nil
}

func (p *partial) joinKey() []byte {
	p.key = p.key[:0]
	for _, at := range p.keyAt {
		p.key = append(append(p.key, p.set.Value(at)...), keySeparator)
	}
	return p.key
}

func (p *partial) endBatch(out *sdk.Output) error {
	latest, late := int64(never), int64(0)
	if p.clock != nil {
		latest, late = p.clock.endBatch()
	}
	// A batch with a time has a cell: its first record cannot be late here.
	for cell := 0; cell < p.cells.Len(); late = 0 {
		b := wire.AppendInt(wire.AppendInt(append(p.chunk[:0], chunkMagic...), latest), late)
		for ; cell < p.cells.Len() && len(b) < chunkSize; cell++ {
			b = p.appendCell(b, cell)
		}
		p.chunk = b
		out.Emit(b)
	}
	p.cells.Reset()
	p.counts, p.stats = p.counts[:0], p.stats[:0]
	return p.set.EndBatch(out)
}

func (p *partial) appendCell(dst []byte, cell int) []byte {
	key, tag := p.cells.Key(cell)
	dst = wire.AppendBytes(wire.AppendInt(wire.AppendInt(dst, tag), p.counts[cell]), key)
	for i := range p.measures {
		dst = p.stats[cell*len(p.measures)+i].encode(dst, &p.measures[i])
	}
	return dst
}
