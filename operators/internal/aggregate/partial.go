package aggregate

import (
	"slices"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	// chunkSize is about the most that the partial gathers, so that it works within the processor's cache.
	chunkSize = 192 << 10
	// recentCells is the size of the table that finds a cell to fold a record into.
	recentCells = 1 << 13
)

type partial struct {
	*query
	keys      []*expr.Expr
	clock     *eventClock // nil unless windows go by event time
	arguments []argument  // by slot
	foldable  bool

	// The chunk in hand.
	words    []int64
	text     []byte
	width    int // of a cell
	longKeys keys.Table
	longRefs []int64 // by number in longKeys
	// recent has the start of the latest cell with each hash. A collision only costs another cell.
	recent [recentCells]int32

	// The rows in hand, less those that were set aside whole.
	rows     []uint8
	heads    [field.Rows]cellHead
	cellOf   [field.Rows]int
	setAside [field.Rows]bool
	columns  []*field.Column
	joined   []byte
}

// cellHead is the words that a row's cell starts with.
type cellHead [cellSlots]int64

// Partial is the setup of the first stage.
func Partial(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c := parseConfig(text)
	p := &partial{query: parseQuery(c), words: make([]int64, headWords), joined: make([]byte, 0, 64)}
	if c.Err() != nil {
		return expr.Stage{}, c.Err()
	}
	p.foldable = !slices.ContainsFunc(p.measures, func(m measure) bool { return m.function > maxOf })
	for _, key := range p.by {
		p.keys = append(p.keys, compile(c, scope, "by", key, expr.AsValue))
	}
	for _, m := range p.measures {
		for i, load := range functions[m.function].loads {
			e := compile(c, scope, "values."+m.name, m.arguments[i], load.use())
			p.arguments = append(p.arguments, argument{expression: e, load: load, direction: m.direction(), name: m.name})
		}
	}
	if p.time != "" {
		p.clock = newEventClock(c, p.query, compile(c, scope, "time", p.time, expr.AsValue))
	}
	return expr.Stage{Rows: p.addRows, EndBatch: p.endBatch}, c.Err()
}

func compile(c *config.Config, scope *expr.Scope, key, text string, use expr.Use) *expr.Expr {
	e, err := scope.Setting(text, use)
	c.Check(key, err)
	return e
}

// addRows works a column at a time, in short loops with no calls for the usual value: a call is costly in Wasm.
func (p *partial) addRows(b *expr.Batch) {
	slotSize, mayBeLate := slotWidth(b.Out.Sampled()), p.mayBeLate(b.Out)
	fold := p.foldable && !mayBeLate
	if width := cellSlots + p.slots*slotSize; width != p.width {
		p.width = width
		clear(p.recent[:])
	}
	p.setAside = [field.Rows]bool{}
	p.rows = append(p.rows[:0], b.Rows...)
	if p.clock != nil {
		p.rows = p.clock.read(b, p.rows, &p.heads, mayBeLate)
	}
	p.readKeys(b)
	if len(p.rows) == 0 {
		return
	}
	p.findCells(fold)
	for i := range p.arguments {
		p.load(b, &p.arguments[i], cellSlots+i*slotSize)
	}
	if mayBeLate || 8*len(p.words)+len(p.text) >= chunkSize {
		b.Emit(p.rows[0], p.takeChunk())
	}
	if mayBeLate {
		for _, r := range p.rows {
			b.Emit(r, b.Record(r))
		}
	}
}

// readKeys fills in each row's key and tally.
func (p *partial) readKeys(b *expr.Batch) {
	p.columns = p.columns[:0]
	for _, e := range p.keys {
		p.columns = append(p.columns, e.Eval(b))
	}
	kept := p.rows[:0]
	switch len(p.columns) {
	case 0:
		for _, r := range p.rows {
			p.heads[r][cellTally] = tallyRecord
		}
		return
	case 1:
		column := p.columns[0]
		for _, r := range p.rows {
			c, head := &column[r], &p.heads[r]
			size := c.Span.End() - c.Span.Start()
			if plain := c.Form == field.FormText || c.Form == 0 && c.Digits != 0; plain && c.Span != 0 && size <= keys.ShortSize {
				head[cellKeyA], head[cellKeyB] = keys.Short(b.JSON(c))
				head[cellTally] = tallyRecord
			} else if !p.readKey(b, r) {
				continue
			}
			kept = append(kept, r)
		}
	default:
		for _, r := range p.rows {
			if p.readKey(b, r) {
				kept = append(kept, r)
			}
		}
	}
	p.rows = kept
}

// readKey takes any key. It reports false if it has set the row aside.
func (p *partial) readKey(b *expr.Batch, r uint8) bool {
	head, key, odd := &p.heads[r], p.joined[:0], false
	for i, column := range p.columns {
		if i > 0 {
			key = append(key, keySeparator)
		}
		switch c := &column[r]; c.Form {
		case expr.Fault:
			b.Reject(r, b.Reason(c))
			return false
		case field.FormMissing, field.FormNull:
		default:
			text := b.JSON(c)
			key = append(key, text...)
			odd = odd || oddlySpelt(c, len(text))
		}
	}
	p.joined = key
	if len(key) > maxText {
		b.Reject(r, "the fields to group by are longer than 1 MiB")
		return false
	}
	head[cellTally] = tallyRecord
	if odd {
		head[cellTally] |= tallyOdd
		if b.Out.At(b.Origin(r)).CSV() {
			head[cellTally] |= tallyCSV
		}
	}
	if len(key) <= keys.ShortSize {
		head[cellKeyA], head[cellKeyB] = keys.Short(key)
		return true
	}
	number, added := p.longKeys.Find(key, 0)
	if added {
		p.longRefs = append(p.longRefs, p.addText(key))
	}
	head[cellKeyA] = longKey
	head[cellKeyB] = p.longRefs[number]
	return true
}

// findCells gives each row a cell, and counts it there.
func (p *partial) findCells(fold bool) {
	width, end := p.width, len(p.words)
	words := slices.Grow(p.words, len(p.rows)*width) // what lies beyond its length is all zeros
	words = words[:cap(words)]
	for _, r := range p.rows {
		head := &p.heads[r]
		recent := &p.recent[keys.Hash(head[cellKeyA], head[cellKeyB]+head[cellTime])%recentCells]
		if start := int(*recent); fold && start != 0 && start < end {
			cell := (*cellHead)(words[start:])
			if (cell[cellKeyA]^head[cellKeyA])|(cell[cellKeyB]^head[cellKeyB])|(cell[cellTime]^head[cellTime]) == 0 {
				cell[cellTally] += tallyRecord
				p.cellOf[r] = start
				continue
			}
		}
		*(*cellHead)(words[end:]) = *head
		*recent = int32(end)
		p.cellOf[r] = end
		end += width
	}
	p.words = words[:end]
}

// spill starts another cell for a value that does not fold into its row's, and returns its start. It counts no record.
func (p *partial) spill(r uint8) int {
	start := len(p.words)
	p.words = slices.Grow(p.words, p.width)[:start+p.width]
	*(*cellHead)(p.words[start:]) = p.heads[r]
	p.words[start+cellTally] -= tallyRecord
	return start
}

func (p *partial) addText(text []byte) (ref int64) {
	ref = textRef(len(p.text), len(text))
	p.text = append(p.text, text...)
	return ref
}

// takeChunk returns the chunk in hand, which is valid until more rows are added, and starts the next.
func (p *partial) takeChunk() []byte {
	p.words[headMagic] = magicWord
	p.words[headCells] = int64(len(p.words) - headWords)
	p.words[headText] = int64(len(p.text))
	p.joined = append(append(p.joined[:0], wire.Memory(p.words)...), p.text...)
	clear(p.words)
	p.words = p.words[:headWords]
	p.text = p.text[:0]
	p.longKeys.Reset()
	p.longRefs = p.longRefs[:0]
	return p.joined
}

func (p *partial) endBatch(out *sdk.Output) error {
	if len(p.words) > headWords {
		out.Emit(p.takeChunk())
	}
	if p.clock != nil {
		p.clock.endBatch(out)
	}
	return nil
}
