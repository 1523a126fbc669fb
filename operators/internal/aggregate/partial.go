package aggregate

import (
	"errors"

	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// maxKey keeps a chunk, and a row, well within the size of a record.
const maxKey = 1 << 20

var errLongKey = errors.New("the fields to group by are longer than 1 MiB")

type partial struct {
	*query
	set     fields.Set
	keyAt   []int       // indexes in set
	onlyKey int         // keyAt[0] if there is no other, else -1
	numbers []number    // by measure
	clock   *eventClock // nil unless windows go by event time

	cells    keys.Rows
	longKeys keys.Table
	extras   []stats // for each cell that has any, one for each measure
	key      []byte
	chunk    []byte
	trailer  []byte
}

type number struct {
	index    int // in set
	extremes bool
}

// Partial is the setup of the first stage.
func Partial(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	p := &partial{query: parseQuery(c), key: make([]byte, 0, 64)}
	p.cells.Width = cellWidth(len(p.measures))
	for _, path := range p.by {
		p.keyAt = append(p.keyAt, p.set.Add(path, field.Missing))
	}
	if p.onlyKey = -1; len(p.keyAt) == 1 {
		p.onlyKey = p.keyAt[0]
	}
	for _, m := range p.measures {
		p.numbers = append(p.numbers, number{p.set.Add(m.path, field.Number), m.extremes})
	}
	if p.time != nil {
		p.clock = newEventClock(c, p.query, p.set.Add(p.time, field.Missing))
	}
	p.set.Start()
	return sdk.Operator{Record: p.recorder(), EndBatch: p.endBatch, EndInput: p.set.EndInput}, c.Err()
}

// recorder returns the operator's Record. A call is costly in Wasm, so the usual
// record is handled right here: a short key, a whole number for a time, and
// numbers with as many decimal places as the last. Were recorder inlined,
// nothing would be inlined into its closure.
//
//go:noinline
//nolint:gocognit // its parts are inlined by hand, as said above
func (p *partial) recorder() func([]byte, *sdk.Output) error {
	return func(record []byte, out *sdk.Output) error {
		p := p // loaded once
		if err := p.set.Read(record); err != nil {
			return err
		}
		if p.set.Watching {
			p.set.Watch(record)
		}
		var key []byte
		if only := p.onlyKey; only >= 0 {
			key = p.set.Value(only)
		} else {
			key = p.joinKey()
		}
		a, b := keys.Short(key)
		if len(key) > keys.ShortSize {
			if a, b = longKey, p.internKey(key); b < 0 {
				return errLongKey
			}
		}
		var tag int64
		if e := p.clock; e != nil {
			var err error
			if n, scale, _ := p.set.Decimal(e.index); scale == 0 && uint64(n-e.low) < e.count {
				tag, e.latest = e.tag, max(e.latest, n*e.unit)
			} else if tag, err = e.place(p.set.Value(e.index), out.Clock()); tag == never {
				return err
			}
		}
		start := p.cells.Guess(a, b, tag)
		if start < 0 || !keys.HasKey(p.cells.Words[start:], a, b, tag) {
			start = p.cells.Find(a, b, tag)
		}
		cell := p.cells.Words[start:]
		cell[cellCount]++
		for i, number := range p.numbers {
			sum := (*[sumWords]int64)(cell[cellSums+i*sumWords:])
			digits, scale, ok := p.set.Decimal(number.index)
			n, total := sum[sumN], sum[sumDigits]+digits
			if ok && number.extremes { // most numbers lie between those seen
				f, nearest := exact.Float(digits, scale)
				at := int(cell[cellExtras]) - 1
				ok = nearest && at >= 0 && p.extras[at+i].surrounds(f)
			}
			if ok && (n == 0 || sum[sumScale] == int64(scale)) && exact.Fits(total) && !out.Sampled() {
				sum[sumN], sum[sumDigits], sum[sumScale] = n+1, total, int64(scale)
			} else {
				p.addNumber(start, i, out.Sampled())
			}
		}
		return nil
	}
}

func (p *partial) joinKey() []byte {
	p.key = p.key[:0]
	for _, at := range p.keyAt {
		p.key = append(append(p.key, p.set.Value(at)...), keySeparator)
	}
	return p.key
}

// internKey returns the number of a long key, or -1 if it is too long.
func (p *partial) internKey(key []byte) int64 {
	if len(key) > maxKey {
		return -1
	}
	index, _ := p.longKeys.Find(key, 0)
	return int64(index)
}

// addNumber adds the i-th measure of the record, whatever it is, to the cell at start.
func (p *partial) addNumber(start, i int, sampled bool) {
	number := p.numbers[i]
	v := p.set.Value(number.index)
	if digits, scale, ok := p.set.Decimal(number.index); ok {
		sum := (*[sumWords]int64)(p.cells.Words[start+cellSums+i*sumWords:])
		if total, finer, fits := exact.Add(sum[sumDigits], int(sum[sumScale]), digits, scale); fits {
			sum[sumDigits], sum[sumScale] = total, int64(finer)
		} else {
			p.extra(start, i).sum.Add(digits, scale)
		}
		sum[sumN]++
	} else if v.Kind() != field.Number || !p.extra(start, i).addUnusual(v) {
		p.set.NotANumber(number.index)
		return
	}
	if number.extremes || sampled {
		p.extra(start, i).addDetail(v, number.extremes)
	}
}

func (p *partial) extra(start, i int) *stats {
	at := &p.cells.Words[start+cellExtras]
	if *at == 0 {
		*at, p.extras = int64(len(p.extras)+1), extend(p.extras, len(p.numbers))
	}
	return &p.extras[int(*at)-1+i]
}

func (p *partial) endBatch(out *sdk.Output) error {
	latest, late := int64(never), int64(0)
	if p.clock != nil {
		latest, late = p.clock.endBatch()
	}
	// A batch with a time has a cell: its first record cannot be late here.
	for rest := p.cells.Words; len(rest) > 0; late = 0 {
		var size int
		p.trailer, size = p.appendTrailer(p.trailer[:0], rest)
		b := wire.AppendInt(wire.AppendInt(append(p.chunk[:0], chunkMagic...), latest), late)
		p.chunk = append(wire.AppendBytes(b, wire.Memory(rest[:size])), p.trailer...)
		out.Emit(p.chunk)
		rest = rest[size:]
	}
	p.cells.Reset()
	p.longKeys.Reset()
	p.extras = p.extras[:0]
	return p.set.EndBatch(out)
}

// appendTrailer appends that of as many cells as make a chunk, and returns their size in words.
func (p *partial) appendTrailer(dst []byte, cells []int64) (_ []byte, size int) {
	width := p.cells.Width
	if len(p.extras) == 0 && p.longKeys.Len() == 0 {
		return dst, min(len(cells), (chunkSize/8/width+1)*width)
	}
	for ; size < len(cells) && 8*size+len(dst) < chunkSize; size += width {
		cell := cells[size : size+width]
		if cell[0] == longKey {
			key, _ := p.longKeys.Key(int(cell[1]))
			dst = wire.AppendBytes(dst, key)
		}
		if at := int(cell[cellExtras]); at != 0 {
			for i := range p.measures {
				dst = p.extras[at-1+i].encode(dst, &p.measures[i])
			}
		}
	}
	return dst, size
}
