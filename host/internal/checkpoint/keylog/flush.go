package keylog

import (
	"slices"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// flush writes the pending entries as pieces, with the small pieces before them and the slots that are cleaned.
// After an error the log is beyond use.
func (l *Log) flush() error {
	cleaned, absorbed := l.toClean(), l.toAbsorb()
	var d draft
	for slot := range keyed.AllSlots.All() {
		sections := l.sections[slot]
		kept := len(sections)
		for kept > 0 && (cleaned.Has(slot) || slices.Contains(absorbed, sections[kept-1].piece)) {
			kept--
		}
		restarts := kept == 0
		steps, err := l.latest(sections[kept:], l.pending[slot], !restarts)
		if err != nil {
			return err
		}
		if restarts && len(sections) > 0 && len(steps) == 0 {
			steps = []abi.Records{nil} // Older pieces, which other slots need, may still have its keys.
		}
		l.retire(sections[kept:])
		l.sections[slot] = sections[:kept:kept]
		l.pending[slot] = nil
		for i, entries := range steps {
			d.add(int(slot), restarts && i == 0, entries)
			l.work(len(entries))
			if d.full() {
				if err := l.finish(&d); err != nil {
					return err
				}
			}
		}
	}
	l.pendingBytes = 0
	return l.finish(&d)
}

func (l *Log) liveBytes() (bytes int) {
	for _, size := range l.sizes {
		bytes += int(size.Bytes)
	}
	return bytes
}

// toClean returns the slots to rewrite, which are those that keep the oldest pieces alive.
func (l *Log) toClean() (cleaned keyed.SlotSet) {
	if live := l.liveBytes(); l.stored+l.pendingBytes <= live+live/2+smallBytes {
		l.credit = 0
		return cleaned
	}
	l.credit = min(l.credit, 0) + max(smallBytes, cleaning*l.pendingBytes)
	for _, p := range l.pieces {
		for _, s := range p.sections {
			if l.credit > 0 && !s.replaced && s.slot != headSlot && !cleaned.Has(uint8(s.slot)) {
				cleaned.Add(uint8(s.slot))
				l.credit -= int(l.sizes[s.slot].Bytes)
			}
		}
	}
	return cleaned
}

// toAbsorb returns the latest pieces, if they are small enough to write again. A trickle of changes so makes few pieces.
func (l *Log) toAbsorb() (absorbed []*piece) {
	size, most := l.pendingBytes, max(smallBytes, l.liveBytes()/keyed.Slots)
	for _, p := range slices.Backward(l.pieces) {
		if p.sections[0].slot == headSlot {
			continue
		}
		if p.plain > 2*size || size+p.plain > most {
			break
		}
		absorbed = append(absorbed, p)
		size += p.plain
	}
	return absorbed
}

// latest returns the last entry of each key among some sections and the entries after them, in steps.
func (l *Log) latest(sections []*section, after abi.Records, keepDeleted bool) (steps []abi.Records, err error) {
	var entries []keyed.Entry
	place := map[string]int{}
	take := func(from abi.Records) {
		for _, data := range from.All() {
			entry := keyed.Entry(data)
			if i, known := place[string(entry.Key())]; known {
				entries[i] = entry
			} else {
				place[string(entry.Key())] = len(entries)
				entries = append(entries, entry)
			}
			l.work(len(entry))
		}
	}
	for _, s := range sections {
		stored, err := s.read()
		if err != nil {
			return nil, err
		}
		if !valid(stored) {
			return nil, errDamaged
		}
		take(stored)
	}
	take(after)
	for _, entry := range entries {
		if entry.Deleted() && !keepDeleted {
			continue
		}
		if len(steps) == 0 || len(steps[len(steps)-1]) >= sectionBytes {
			steps = append(steps, nil)
		}
		steps[len(steps)-1] = steps[len(steps)-1].Append(abi.NoOrigin, entry)
	}
	return steps, nil
}
