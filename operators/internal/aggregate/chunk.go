package aggregate

import (
	"math"
	"slices"

	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
)

// The partial sends the merge chunks: envelopes that have some cells, as they lie in memory, for their
// extra bytes, and the text that those refer to for their data. Where a record may be late, no cells
// are folded: each record has its own envelope, so that the merge can set it aside.

// A cell sums up some records with one key, in one pane. These are its words.
const (
	cellKeyA  = iota // a short key's two words, or longKey and a textRef
	cellKeyB         //
	cellTime         // the record's, or the start of the pane if cells are folded
	cellTally        // flags, the number of records, and the windows that they missed
	cellSlots        // one for each argument of each measure

	longKey = -1 // no JSON starts so
)

// The parts of a tally.
const (
	tallyOdd    = 1 << iota // the key may have a plainer spelling
	tallyCSV                // and is from a CSV input
	tallyRecord             // one record

	tallyMissedShift = 32
	// tallyNamed is for running: the record may have a field that it adds.
	tallyNamed = 1 << tallyMissedShift
)

func recordsOf(tally int64) int64 { return int64(uint32(tally) / tallyRecord) }

// A slot is two words, both 0 if it has no value. The low byte of the second
// is a rank.Form. The rest is a textRef from rank.Long on, and otherwise a count of values.
const (
	slotDigits = iota
	slotShape
	slotWords

	formMask = 0xff
	oneValue = 1 << 8
	// formJSON is any value, as text. Its slot's digits are plainly if it is known to have its plain spelling.
	formJSON = rank.Time + 1
	plainly  = 1
)

// cellWidth is the words of a cell. In a sampled batch the last is the origin of its first record.
func (q *query) cellWidth(out *sdk.Output) int {
	if out.Sampled() {
		return cellSlots + q.slots*slotWords + 1
	}
	return cellSlots + q.slots*slotWords
}

// maxText keeps a chunk, and a row, well within the size of a record.
const maxText = 1 << 20

// textRef locates some of a chunk's text. It leaves the low byte free.
func textRef(start, size int) int64 { return int64(size)<<40 | int64(start)<<8 }

func textAt(text []byte, ref int64) []byte {
	start := int(uint32(ref >> 8))
	return text[start : start+int(ref>>40)]
}

// relocate gives each of a cell's references to text to move, and keeps what that returns.
func (q *query) relocate(cell []int64, move func(ref int64) int64) {
	if cell[cellKeyA] == longKey {
		cell[cellKeyB] = move(cell[cellKeyB])
	}
	for i := range q.slots {
		if shape := &cell[cellSlots+i*slotWords+slotShape]; rank.Form(*shape&formMask) >= rank.Long {
			*shape = move(*shape)&^formMask | *shape&formMask
		}
	}
}

// shift is relocate, with no call, for cells whose text has all moved on by the start of a reference.
func (q *query) shift(cells []int64, width int, by int64) {
	for cell := range slices.Chunk(cells, width) {
		if cell[cellKeyA] == longKey {
			cell[cellKeyB] += by
		}
		for at := cellSlots + slotShape; at < cellSlots+q.slots*slotWords; at += slotWords {
			if rank.Form(cell[at]&formMask) >= rank.Long {
				cell[at] += by
			}
		}
	}
}

// appendCells appends the words of some cells.
func appendCells(dst []int64, cells []byte) []int64 {
	start := len(dst)
	dst = slices.Grow(dst, len(cells)/8)[:start+len(cells)/8]
	copy(wire.Memory(dst[start:]), cells)
	return dst
}

// valueIn returns the value of a slot that has one.
func valueIn(slot []int64, text []byte) rank.Value {
	v := rank.Value{Digits: slot[slotDigits], Form: rank.Form(slot[slotShape] & formMask)}
	if v.Form >= rank.Long {
		v.Text = textAt(text, slot[slotShape])
	}
	return v
}

// floatOf returns a number, as nearly as a float64 can.
func floatOf(v rank.Value) float64 {
	if v.Form == rank.Long {
		f, _ := v.Text.Float()
		return f
	}
	f, _ := exact.Float(v.Digits, int(v.Form))
	return f
}

func floatIn(word int64) float64 { return math.Float64frombits(uint64(word)) }

func wordOf(f float64) int64 { return int64(math.Float64bits(f)) }
