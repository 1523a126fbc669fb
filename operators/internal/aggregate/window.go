package aggregate

import (
	"bytes"
	"slices"

	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
)

// A window's table holds each spelling of a key that was seen, such as 1 and
// 1.0, and the one sort key that they share. These tags tell them apart.
const (
	spellingTag = iota
	sortKeyTag
)

// window is the groups of one open window.
type window struct {
	number  int64
	keys    keys.Table
	groupOf []int32   // by index in keys
	short   keys.Rows // a quicker way from a short spelling to one more than its group
	groups  []group
	stats   []stats // by group, then measure

	// Under shedding: by group, the total of its records and then of each measure.
	totals  []estimate.Total
	singles estimate.Singles
	touched []int32 // groups that the batch in hand added to
}

type group struct {
	spelling, sortKey int32 // indexes in keys; the spelling is the first seen
	count             int64
}

func (w *window) reset(number int64) {
	w.keys.Reset()
	w.short.Reset()
	w.short.Width = keys.KeyWords + 1
	*w = window{
		number: number, keys: w.keys, short: w.short, groupOf: w.groupOf[:0], groups: w.groups[:0], stats: w.stats[:0],
		totals: w.totals[:0], touched: w.touched[:0],
	}
}

// addSpelling returns the group for the spelling just added to keys, making it if need be.
func (w *window) addSpelling(sortKey []byte, measures int) int {
	spelling := len(w.groupOf)
	index, added := w.keys.Find(sortKey, sortKeyTag)
	if !added {
		w.groupOf = append(w.groupOf, w.groupOf[index])
		return int(w.groupOf[index])
	}
	g := len(w.groups)
	w.groupOf = append(w.groupOf, int32(g), int32(g))
	w.groups = append(w.groups, group{spelling: int32(spelling), sortKey: int32(index)})
	w.stats = extend(w.stats, measures)
	return g
}

// keyPart splits the first field off a key.
func keyPart(key []byte) (part, rest []byte) {
	part, rest, _ = bytes.Cut(key, []byte{keySeparator})
	return part, rest
}

func appendSortKey(dst, key []byte, parts int) []byte {
	if parts == 1 {
		return order.AppendKey(dst, key)
	}
	for range parts {
		var part []byte
		part, key = keyPart(key)
		dst = order.AppendKey(dst, part)
	}
	return dst
}

// sorted appends the groups' indexes to dst, in the order of their keys.
func (w *window) sorted(dst []int32) []int32 {
	for g := range w.groups {
		dst = append(dst, int32(g))
	}
	slices.SortFunc(dst, func(a, b int32) int { return w.keys.Compare(int(w.groups[a].sortKey), int(w.groups[b].sortKey)) })
	return dst
}

// totalsOf returns a group's totals, of which there are one more than measures.
func (w *window) totalsOf(g, measures int) []estimate.Total {
	end := (g + 1) * (measures + 1)
	for len(w.totals) < end {
		w.totals = append(w.totals, estimate.Total{})
	}
	return w.totals[end-measures-1 : end]
}
