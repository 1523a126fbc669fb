package kept

import "slices"

// maxBlock bounds what an insertion moves, so that records in any order take little time.
const maxBlock = 128

// Timeline holds things in order of time, and equals in the order that they came. The zero Timeline is empty.
type Timeline[T comparable] struct {
	blocks [][]moment[T] // none is empty
}

type moment[T comparable] struct {
	time  int64
	thing T
}

// Empty reports whether it holds nothing.
func (l *Timeline[T]) Empty() bool { return len(l.blocks) == 0 }

// after returns the place that follows the last thing at or before a time. Its index is 0 only if there is none.
func (l *Timeline[T]) after(time int64) (block, index int) {
	for end := len(l.blocks); block+1 < end; {
		if middle := (block + end) / 2; l.blocks[middle][0].time <= time {
			block = middle
		} else {
			end = middle
		}
	}
	moments := l.blocks[block]
	if moments[len(moments)-1].time <= time {
		return block, len(moments)
	}
	for end := len(moments); index < end; {
		if middle := (index + end) / 2; moments[middle].time <= time {
			index = middle + 1
		} else {
			end = middle
		}
	}
	return block, index
}

// Add adds a thing.
func (l *Timeline[T]) Add(time int64, thing T) {
	m := moment[T]{time, thing}
	if l.Empty() {
		l.blocks = append(l.blocks, []moment[T]{m})
		return
	}
	last := &l.blocks[len(l.blocks)-1]
	switch moments := *last; {
	case time < moments[len(moments)-1].time:
		l.insert(m)
	case len(moments) < min(cap(moments), maxBlock):
		*last = append(*last, m)
	case len(moments) < maxBlock/2: // Allocating is dear in Wasm, so it grows faster than append would make it.
		*last = append(append(make([]moment[T], 0, min(4*len(moments), maxBlock)), moments...), m)
	default:
		l.blocks = append(l.blocks, append(make([]moment[T], 0, maxBlock), m))
	}
}

func (l *Timeline[T]) insert(m moment[T]) {
	block, index := l.after(m.time)
	moments := slices.Insert(l.blocks[block], index, m)
	if half := len(moments) / 2; len(moments) >= maxBlock {
		l.blocks = slices.Insert(l.blocks, block+1, slices.Clone(moments[half:]))
		moments = slices.Delete(moments, half, len(moments))
	}
	l.blocks[block] = moments
}

// Last returns the last thing at or before a time.
func (l *Timeline[T]) Last(time int64) (thing T, found bool) {
	if l.Empty() {
		return thing, false
	}
	block, index := l.after(time)
	if index == 0 {
		return thing, false
	}
	return l.blocks[block][index-1].thing, true
}

// Between appends the things from one time to another, both included.
func (l *Timeline[T]) Between(dst []T, from, to int64) []T {
	if l.Empty() {
		return dst
	}
	block, index := 0, 0
	if l.blocks[0][0].time < from {
		block, index = l.after(from - 1)
	}
	for ; block < len(l.blocks); block++ {
		for _, m := range l.blocks[block][index:] {
			if m.time > to {
				return dst
			}
			dst = append(dst, m.thing)
		}
		index = 0
	}
	return dst
}

// Each yields all things.
func (l *Timeline[T]) Each(yield func(T)) {
	for _, moments := range l.blocks {
		for _, m := range moments {
			yield(m.thing)
		}
	}
}

// Remove takes out a thing that was added at a time. The first is the cheapest.
func (l *Timeline[T]) Remove(time int64, thing T) {
	if first := l.blocks[0]; len(first) > 1 && first[0].thing == thing {
		first[0] = moment[T]{}
		l.blocks[0] = first[1:]
		return
	}
	block, index := l.after(time - 1)
	for index == len(l.blocks[block]) || l.blocks[block][index].thing != thing {
		index++
		if index >= len(l.blocks[block]) {
			block++
			index = 0
		}
	}
	l.blocks[block] = without(l.blocks[block], index)
	if len(l.blocks[block]) == 0 {
		l.blocks = without(l.blocks, block)
	}
}

func without[T any](all []T, i int) []T {
	if i > 0 || len(all) == 1 {
		return slices.Delete(all, i, i+1)
	}
	clear(all[:1])
	return all[1:]
}
