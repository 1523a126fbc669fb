package aggregate

import (
	"bytes"
	"slices"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

const (
	// chunkSize is about the most that the partial gathers, so that it works within the processor's cache.
	chunkSize = 192 << 10
	// recentCells is the size of the table that finds a cell to fold a record into.
	recentCells = 1 << 13
	// trialCells is how many cells it takes to tell whether records fold.
	trialCells = 512
)

type partial struct {
	*query
	keys   []*expr.Expr
	sealer *envelope.Sealer
	// named has, for running, the fields that it adds.
	named     []*expr.Expr
	arguments []argument // by slot
	foldable  bool

	// The chunk in hand.
	words    []int64
	text     []byte
	width    int // of a cell
	records  int
	longKeys keys.Table
	longRefs []int64 // by number in longKeys
	// recent has, by hash, more of that hash above the start of the latest cell with it. A collision only costs another cell.
	recent [recentCells]uint64

	// The rows in hand, less those that were set aside whole.
	rows     []uint8
	heads    [field.Rows]cellHead
	cellOf   [field.Rows]int
	setAside [field.Rows]bool
	left     [field.Rows]uint8 // those that a loop for the usual case could not do
	columns  []*field.Column
	joined   []byte
	// The envelope in hand.
	canonical, moved []byte
}

// cellHead is the words that a row's cell starts with.
type cellHead [cellSlots]int64

// Partial is the setup of the first stage.
func Partial(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c := parseConfig(text)
	return newPartial(c, parseQuery(c), scope)
}

func newPartial(c *config.Config, q *query, scope *expr.Scope) (expr.Stage, error) {
	p := &partial{query: q, joined: make([]byte, 0, 64)}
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
	for i := 0; p.running && i < len(p.values); i++ {
		p.named = append(p.named, scope.Optional(field.Path{p.values[i].name}))
	}
	p.sealer = envelope.NewSealer(c, &p.timing, scope)
	if p.sealer.Clock != nil && p.windows.size > 0 {
		p.sealer.Clock.Stretch = func(t int64) (from, to int64) {
			pane := p.windows.paneOf(t)
			return pane.from, pane.to
		}
	}
	return expr.Stage{Rows: p.addRows, EndBatch: p.endBatch}, c.Err()
}

func compile(c *config.Config, scope *expr.Scope, key, text string, use expr.Use) *expr.Expr {
	e, err := scope.Setting(text, use)
	c.Check(key, err)
	return e
}

// addRows works a column at a time, and the usual values in loops that make no call, which Wasm runs several times as fast.
func (p *partial) addRows(b *expr.Batch) {
	singly := p.singly(b.Out)
	if width := p.cellWidth(b.Out); width != p.width {
		p.width = width
		clear(p.recent[:])
	}
	p.setAside = [field.Rows]bool{}
	p.rows = append(p.rows[:0], b.Rows...)
	if clock := p.sealer.Clock; clock != nil {
		p.rows = clock.Read(b, p.rows, singly)
		setTimes(&p.heads, &clock.Times)
	}
	p.readKeys(b)
	if len(p.rows) == 0 {
		return
	}
	p.words = slices.Grow(p.words, len(p.rows)*p.width)
	// Where nearly every record has had a cell of its own, looking for one to share is not worth it.
	if cells := len(p.words) / p.width; p.foldable && !singly && !thinned(b.Out) && (cells < trialCells || cells < p.records-p.records/16) {
		p.words = findCells(p.words, p.width, p.rows, &p.heads, &p.recent, &p.cellOf)
	} else {
		p.words = newCells(p.words, p.width, p.rows, p.heads[:], p.cellOf[:])
	}
	p.records += len(p.rows)
	if b.Out.Sampled() {
		for _, r := range p.rows {
			p.words[p.cellOf[r]+p.width-1] = int64(b.Origin(r))
		}
	}
	for i := range p.arguments {
		p.load(b, &p.arguments[i], cellSlots+i*slotWords)
	}
	if singly {
		p.emitSingly(b)
	} else if 8*len(p.words)+len(p.text) >= chunkSize {
		b.EmitKeyed(p.rows[0], never, p.chunkKey(), wire.Memory(p.words), p.text)
		p.startChunk()
	}
}

//go:noinline
func setTimes(heads *[field.Rows]cellHead, times *[field.Rows]int64) {
	for r := range times {
		heads[r][cellTime] = times[r]
	}
}

// emitSingly gives each record an envelope, whose extra bytes are its cell and that cell's text.
func (p *partial) emitSingly(b *expr.Batch) {
	b.Rows = append(b.Rows[:0], p.rows...)
	for _, e := range p.named {
		column := e.Eval(b)
		for _, r := range p.rows {
			if column[r].Form != field.FormMissing {
				p.words[p.cellOf[r]+cellTally] |= tallyNamed
			}
		}
	}
	for r, record := range b.Records {
		if p.running && field.Value(bytes.TrimLeft(record, jsonSpace)).Kind() != field.Object {
			b.Reject(r, "the record is not a JSON object, so no field can be added to it")
			continue
		}
		cell := p.words[p.cellOf[r]:][:p.width]
		p.canonical = p.appendCellKey(p.canonical[:0], cell, p.text)
		extra := wire.Memory(cell)
		if len(p.text) > 0 {
			extra = p.withText(cell)
		}
		p.sealer.Emit(b, r, p.canonical, extra, record)
	}
	p.startChunk()
}

// withText returns a cell and then its text, which it makes the cell refer to.
func (p *partial) withText(cell []int64) []byte {
	size := 8 * len(cell)
	p.moved = append(p.moved[:0], wire.Memory(cell)...)
	p.relocate(cell, func(ref int64) int64 {
		text := textAt(p.text, ref)
		p.moved = append(p.moved, text...)
		return textRef(len(p.moved)-len(text)-size, len(text))
	})
	copy(p.moved, wire.Memory(cell))
	return p.moved
}

// readKeys fills in each row's key and tally.
func (p *partial) readKeys(b *expr.Batch) {
	p.columns = p.columns[:0]
	for _, e := range p.keys {
		p.columns = append(p.columns, e.Eval(b))
	}
	left := p.rows
	switch len(p.columns) {
	case 0:
		for _, r := range p.rows {
			p.heads[r][cellTally] = tallyRecord
		}
		return
	case 1:
		left = readShortKeys(b.At(0), p.rows, p.columns[0], &p.heads, p.left[:])
	}
	lost := false
	for _, r := range left {
		p.setAside[r] = !p.readKey(b, r)
		lost = lost || p.setAside[r]
	}
	if lost {
		p.rows = slices.DeleteFunc(p.rows, func(r uint8) bool { return p.setAside[r] })
	}
}

// readShortKeys takes the keys that are short and plain, and lists the other rows. The capacity of text holds every span.
func readShortKeys(text []byte, rows []uint8, column *field.Column, heads *[field.Rows]cellHead, left []uint8) []uint8 {
	_, _ = column[0], heads[0] // checked here, they need no check in the loop
	n := 0
	for _, r := range rows {
		form, span := column[r].Form, column[r].Span
		if plain := form == field.FormText || form == 0 && column[r].Digits != 0; plain && uint(span.End()-span.Start()-1) < keys.ShortSize {
			heads[r][cellKeyA], heads[r][cellKeyB] = keys.Short(text[span.Start():span.End()])
			heads[r][cellTally] = tallyRecord
		} else {
			left[n] = r
			n++
		}
	}
	return left[:n]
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

// findCells gives each row a cell, and counts it there. words has room for them, all zeros.
func findCells(words []int64, width int, rows []uint8, heads *[field.Rows]cellHead, recent *[recentCells]uint64, cellOf *[field.Rows]int) []int64 {
	_, _, _ = heads[0], recent[0], cellOf[0] // as in readShortKeys
	end := len(words)
	words = words[:cap(words)]
	for _, r := range rows {
		a, b, at := heads[r][cellKeyA], heads[r][cellKeyB], heads[r][cellTime]
		hash := keys.Hash(a, b+at)
		known := recent[hash%recentCells]
		if start := int(uint32(known)); (known^hash)>>32 == 0 && known != 0 && start < end {
			if cell := words[start:][:cellSlots]; (cell[cellKeyA]^a)|(cell[cellKeyB]^b)|(cell[cellTime]^at) == 0 {
				cell[cellTally] += tallyRecord
				cellOf[r] = start
				continue
			}
		}
		cell := words[end:][:cellSlots]
		cell[cellKeyA] = a
		cell[cellKeyB] = b
		cell[cellTime] = at
		cell[cellTally] = heads[r][cellTally]
		recent[hash%recentCells] = hash>>32<<32 | uint64(end)
		cellOf[r] = end
		end += width
	}
	return words[:end]
}

// newCells is findCells with a new cell for each row.
//
//go:noinline
func newCells(words []int64, width int, rows []uint8, heads []cellHead, cellOf []int) []int64 {
	end := len(words)
	words = words[:cap(words)]
	for _, r := range rows {
		cell := words[end:][:cellSlots]
		cell[cellKeyA] = heads[r][cellKeyA]
		cell[cellKeyB] = heads[r][cellKeyB]
		cell[cellTime] = heads[r][cellTime]
		cell[cellTally] = heads[r][cellTally]
		cellOf[r] = end
		end += width
	}
	return words[:end]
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

// chunkKey is empty if the chunk has many keys, so that it goes to every instance of the merge.
func (p *partial) chunkKey() []byte {
	if len(p.by) == 0 {
		return nullKey
	}
	return nil
}

func (p *partial) startChunk() {
	clear(p.words)
	p.words = p.words[:0]
	p.records = 0
	p.text = p.text[:0]
	p.longKeys.Reset()
	p.longRefs = p.longRefs[:0]
}

func (p *partial) endBatch(out *sdk.Output) error {
	if len(p.words) > 0 {
		p.moved = keyed.AppendRecord(p.moved[:0], never, p.chunkKey(), wire.Memory(p.words), p.text)
		out.Emit(p.moved)
		p.startChunk()
	}
	return p.sealer.EndBatch(out)
}
