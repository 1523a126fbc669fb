package aggregate

import (
	"unsafe"

	"github.com/weir/weir/operators/internal/keys"
)

// A group is a row of words. These are the first.
const (
	rowKeyA   = iota // a short key's two words, or longKey and where the window has its text
	rowKeyB          //
	rowTally         // tallyOdd if it is printed in another spelling, and the number of records
	rowStates        // of the measures
)

const pageRows = 1 << 9

// group is the number of a row.
type group uint32

// groups holds the rows of all windows, in pages that never move. A module's
// memory never shrinks, so a slice that doubled would leave as much again behind.
type groups struct {
	paged
	// live rows are in use, of made. The others are a list, from one less than free.
	live, made, free int
	// warmth keeps the loads that only fetch memory from being optimised away.
	warmth int64
}

type paged struct {
	width int
	pages [][]int64
}

func (p paged) row(id group) []int64 {
	start := int(id%pageRows) * p.width
	return p.pages[id/pageRows][start : start+p.width]
}

// manyGroups is about where a window outgrows the processor's cache.
const manyGroups = 1 << 12

// warm touches the rows of a run, taking noGroup for the first row. The processor then waits for all of that memory
// at once, and not for each part in turn. It looks only so many instructions ahead, so the addresses are found first.
//
//go:noinline
func (g *groups) warm(w *window, ids []group) {
	if w.groups < manyGroups {
		return
	}
	var rows [runCells]unsafe.Pointer
	table, warmth := g.paged, int64(0)
	for i, id := range ids {
		id &= id>>31 - 1
		rows[i%runCells] = unsafe.Pointer(&table.pages[id/pageRows][int(id%pageRows)*table.width])
	}
	last := 8 * (table.width - 1)
	for rest := rows[:len(ids)]; len(rest) >= 8; rest = rest[8:] {
		r := (*[8]unsafe.Pointer)(rest)
		warmth += ends(r[7], last) + ends(r[6], last) + ends(r[5], last) + ends(r[4], last) +
			ends(r[3], last) + ends(r[2], last) + ends(r[1], last) + ends(r[0], last)
	}
	g.warmth = warmth
}

// ends adds the first word of a row and that at an offset.
func ends(row unsafe.Pointer, last int) int64 {
	return *(*int64)(row) + *(*int64)(unsafe.Add(row, last))
}

// add returns a row of zeros.
func (g *groups) add() group {
	g.live++
	if g.free != 0 {
		id := group(g.free - 1)
		g.free = int(g.row(id)[0])
		clear(g.row(id))
		return id
	}
	if g.made%pageRows == 0 {
		g.pages = append(g.pages, make([]int64, pageRows*g.width))
	}
	g.made++
	return group(g.made - 1)
}

func (g *groups) remove(id group) {
	g.live--
	g.row(id)[0] = int64(g.free)
	g.free = int(id) + 1
}

// An entry of a window's index has a key's hash above one more than its group. It is 0 if vacant.
type entry uint64

func (e entry) hash() uint32 { return uint32(e >> 32) }
func (e entry) group() group { return group(e) - 1 }

// findShort returns the group of a key of two words, making it if need be.
func (g *groups) findShort(w *window, a, b int64) group {
	hash, index := uint32(keys.Hash(a, b)), w.index
	mask := uint32(len(index) - 1)
	at := hash & mask
	for ; index[at] != 0; at = (at + 1) & mask {
		if e := index[at]; e.hash() == hash {
			if row := (*[rowStates]int64)(g.row(e.group())); row[rowKeyA] == a && row[rowKeyB] == b {
				return e.group()
			}
		}
	}
	return g.insert(w, at, hash, a, b)
}

// find is findShort for any key, whose capacity must be at least keys.ShortSize.
func (g *groups) find(w *window, key []byte) group {
	if len(key) <= keys.ShortSize {
		a, b := keys.Short(key)
		return g.findShort(w, a, b)
	}
	hash, mask := uint32(keys.HashLong(key)), uint32(len(w.index)-1)
	at := hash & mask
	for ; w.index[at] != 0; at = (at + 1) & mask {
		if e := w.index[at]; e.hash() == hash {
			if row := g.row(e.group()); row[rowKeyA] == longKey && keys.SameLong(w.longKeys.at(row[rowKeyB]), key) {
				return e.group()
			}
		}
	}
	return g.insert(w, at, hash, longKey, w.longKeys.add(key))
}

func (g *groups) insert(w *window, at, hash uint32, a, b int64) group {
	id := g.add()
	row := (*[rowStates]int64)(g.row(id))
	row[rowKeyA] = a
	row[rowKeyB] = b
	w.index[at] = entry(hash)<<32 | entry(id+1)
	w.groups++
	if 4*w.groups > 3*len(w.index) {
		w.growIndex()
	}
	return id
}

// unlink takes a group out of its window's index, and moves up those that it had pushed aside.
func (g *groups) unlink(w *window, id group) {
	row, mask := g.row(id), uint32(len(w.index)-1)
	hole := uint32(keys.Hash(row[rowKeyA], row[rowKeyB]))
	if row[rowKeyA] == longKey {
		hole = uint32(keys.HashLong(w.longKeys.at(row[rowKeyB])))
	}
	for hole &= mask; w.index[hole].group() != id; {
		hole = (hole + 1) & mask
	}
	for at := (hole + 1) & mask; w.index[at] != 0; at = (at + 1) & mask {
		if (at-w.index[at].hash())&mask >= (at-hole)&mask {
			w.index[hole] = w.index[at]
			hole = at
		}
	}
	w.index[hole] = 0
	w.groups--
}

func (w *window) growIndex() {
	index := make([]entry, 2*len(w.index))
	mask := uint32(len(index) - 1)
	for _, e := range w.index {
		if e != 0 {
			at := e.hash() & mask
			for index[at] != 0 {
				at = (at + 1) & mask
			}
			index[at] = e
		}
	}
	w.index = index
}

// texts holds long keys, in pages that grow to maxPage unless a key is larger.
type texts struct {
	pages [][]byte
	page  int // being filled
}

const maxPage = 64 << 10

// add returns a reference: 24 bits of size, 24 of page and 16 of offset.
func (t *texts) add(text []byte) int64 {
	for ; t.page < len(t.pages); t.page++ {
		if page := t.pages[t.page]; len(page) < maxPage && len(text) <= cap(page)-len(page) {
			break
		}
	}
	if t.page == len(t.pages) {
		t.pages = append(t.pages, make([]byte, 0, max(len(text), min(maxPage, 32<<min(t.page, 16)))))
	}
	page := &t.pages[t.page]
	ref := int64(len(text))<<40 | int64(t.page)<<16 | int64(len(*page))
	*page = append(*page, text...)
	return ref
}

func (t *texts) at(ref int64) []byte {
	start := int(ref & (maxPage - 1))
	return t.pages[ref>>16&(1<<24-1)][start : start+int(ref>>40)]
}

// reset empties t and keeps its memory.
func (t *texts) reset() {
	for i := range t.pages {
		t.pages[i] = t.pages[i][:0]
	}
	t.page = 0
}
