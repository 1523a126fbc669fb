// Package kept is what the keyed built-ins keep their state with. State is made of items, such as one key's
// group in one window, or one record that a join holds. Each is saved by itself, as a JSON object.
package kept

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// Item is a part of a key's state.
type Item interface {
	// AppendName appends the key, a zero byte, and whatever tells the item from the key's others.
	AppendName(dst []byte) []byte
	// AppendState appends members of a JSON object, each after a comma. It may touch other items of its key.
	AppendState(dst []byte) []byte
	note() *Note
}

// Note is what a ledger knows of an item, which embeds it.
type Note struct {
	Slot                  uint8
	changed, stored, gone bool
}

func (n *Note) note() *Note { return n } //nolint:unused // the items of other packages get it by embedding

// Holder is the built-in that has the items.
type Holder interface {
	// Read checks a saved item, and changes nothing. adopt takes it in and returns it, or nil if it is of no more use.
	// A slot's items are adopted in the order of their names.
	Read(e Entry) (adopt func() Item, err error)
	// Each yields the items of some slots.
	Each(slots *keyed.SlotSet, yield func(Item))
	// Drop forgets a slot.
	Drop(slot uint8)
}

// Setting is a part of a config that state makes no sense without. It is saved with each item.
type Setting struct{ Name, Value string }

// Ledger knows which items have changed since they were saved. Until the host first asks, it does nothing.
type Ledger struct {
	holder   Holder
	settings []Setting
	opening  []byte // of each item's state
	tracking bool
	slots    [keyed.Slots]slotLedger
	// held are the slots of the last call, and waiting those that have entries to adopt.
	held, waiting keyed.SlotSet
	name, state   []byte
}

type slotLedger struct {
	changed []Item
	// gone has the names of stored items that have gone, and loaded the entries of a slot that is not yet this instance's.
	gone, loaded list
	stored       int
}

// NewLedger returns that of a holder.
func NewLedger(h Holder, settings ...Setting) *Ledger {
	l := &Ledger{holder: h, settings: settings}
	for _, s := range settings {
		if s.Value != "" {
			l.opening = field.AppendString(AppendLabel(l.opening, s.Name), []byte(s.Value))
		}
	}
	return l
}

// Store returns the ledger as the SDK wants it.
func (l *Ledger) Store() sdk.KeyStore { return store{l} }

// Tracking reports whether changes are noted.
func (l *Ledger) Tracking() bool { return l.tracking }

// Touch notes that an item is new or has changed.
func (l *Ledger) Touch(item Item) {
	n := item.note()
	if !l.tracking || n.changed {
		return
	}
	s := &l.slots[n.Slot]
	if len(s.changed) == cap(s.changed) {
		s.sweep(n.Slot)
	}
	n.changed = true
	n.gone = false
	s.changed = append(s.changed, item)
}

// sweep lets go of the items that have gone since they changed, however long the host takes to ask.
func (s *slotLedger) sweep(slot uint8) {
	s.changed = slices.DeleteFunc(s.changed, func(item Item) bool {
		n := item.note()
		if !n.changed || n.Slot != slot {
			return true
		}
		n.changed = false // so that it is kept only once
		return false
	})
	for _, item := range s.changed {
		item.note().changed = true
	}
	s.changed = slices.Grow(s.changed, len(s.changed))
}

// Remove notes that an item has gone. It must still know its name.
func (l *Ledger) Remove(item Item) {
	n := item.note()
	if n.stored {
		l.name = item.AppendName(l.name[:0])
		l.slots[n.Slot].gone.add(l.name)
		l.slots[n.Slot].stored--
	}
	*n = Note{Slot: n.Slot, gone: true}
}

func (l *Ledger) track() {
	if !l.tracking {
		l.tracking = true
		l.holder.Each(&keyed.AllSlots, l.Touch)
	}
}

// Begin starts a call. A slot is loaded while another instance still works on it, so its
// entries wait as they came until it is this one's: only then may they fire timers or be emitted.
// For the same reason a slot that has been given away is dropped now, not when the host gets to it.
func (l *Ledger) Begin(out *sdk.Output) {
	if own := &out.Keyed().Slots; *own != l.held {
		for slot := range l.held.All() {
			if !own.Has(slot) {
				store{l}.Drop(slot)
			}
		}
		l.held = *own
	}
	if l.waiting == (keyed.SlotSet{}) {
		return
	}
	for slot := range l.waiting.All() {
		if out.Keyed().Slots.Has(slot) {
			l.waiting.Remove(slot)
			l.adopt(&l.slots[slot])
		}
	}
}

func (l *Ledger) adopt(s *slotLedger) {
	var entries []keyed.Entry
	for s.loaded.any() {
		entries = append(entries, s.loaded.take())
	}
	byName := func(a, b keyed.Entry) int { return bytes.Compare(a.Key(), b.Key()) }
	slices.SortStableFunc(entries, byName)
	for i, e := range entries {
		if e.Deleted() || i+1 < len(entries) && byName(e, entries[i+1]) == 0 {
			continue
		}
		adopt, _ := l.holder.Read(entryOf(e)) // Load has checked it.
		if item := adopt(); item != nil {
			item.note().stored = true
			s.stored++
		} else {
			s.gone.add(e.Key())
		}
	}
}

type store struct{ *Ledger }

func (l store) Load(e keyed.Entry) error {
	l.track()
	if !e.Deleted() {
		if err := l.check(entryOf(e)); err != nil {
			return err
		}
	}
	l.slots[e.Slot()].loaded.add(e)
	l.waiting.Add(e.Slot())
	return nil
}

func (l store) check(e Entry) error {
	if field.Parse(e.State).Kind() != field.Object || len(e.Suffix) < ordinalSize {
		return ErrForeign
	}
	for _, s := range l.settings {
		if was := e.Get(s.Name); string(was.AppendText(nil)) != s.Value {
			return errors.New("`" + s.Name + "` was " + show(string(was.AppendText(nil))) + " when it was kept, and is now " + show(s.Value))
		}
	}
	_, err := l.holder.Read(e)
	return err
}

func show(setting string) string {
	if setting == "" {
		return "not set"
	}
	return strconv.Quote(setting)
}

// Changes gives what has gone first, since an item of the same name may have come after it.
func (l store) Changes(slot uint8, saver *sdk.Saver) (more bool, err error) {
	l.track()
	s := &l.slots[slot]
	for s.gone.any() || len(s.changed) > 0 {
		if saver.Full() {
			return true, nil
		}
		if s.gone.any() {
			saver.Delete(s.gone.take())
			continue
		}
		last := len(s.changed) - 1
		item := s.changed[last]
		s.changed[last] = nil
		s.changed = s.changed[:last]
		// A holder may have used an item again, for a key of another slot.
		if n := item.note(); n.changed && n.Slot == slot {
			l.save(item, saver)
		}
	}
	return false, nil
}

func (l store) save(item Item, saver *sdk.Saver) {
	n := item.note()
	if !n.stored {
		l.slots[n.Slot].stored++
	}
	n.stored = true
	n.changed = false
	l.name = item.AppendName(l.name[:0])
	l.state = append(item.AppendState(append(l.state[:0], l.opening...)), '}')
	l.state[0] = '{'
	saver.Put(l.name, l.state, 0, keyed.NoTimer)
}

func (l store) Drop(slot uint8) {
	l.track()
	var dropped keyed.SlotSet
	dropped.Add(slot)
	l.holder.Each(&dropped, func(item Item) { *item.note() = Note{Slot: slot, gone: true} })
	l.holder.Drop(slot)
	l.slots[slot] = slotLedger{}
	l.held.Remove(slot)
	l.waiting.Remove(slot)
}

func (l store) Len(slot uint8) int { return l.slots[slot].stored }

// list is a queue of byte strings, in pages that do not move.
type list struct{ pages [][]byte }

const (
	sizeBytes = 8
	maxPage   = 64 << 10
)

func (l *list) any() bool { return len(l.pages) > 0 }

func (l *list) add(text []byte) {
	size, last := sizeBytes+len(text), len(l.pages)-1
	if last < 0 || size > cap(l.pages[last])-len(l.pages[last]) {
		l.pages = append(l.pages, make([]byte, 0, max(size, min(maxPage, 256<<min(len(l.pages), 8)))))
		last++
	}
	l.pages[last] = append(wire.AppendInt(l.pages[last], int64(len(text))), text...)
}

func (l *list) take() []byte {
	page := l.pages[0]
	end := sizeBytes + int(wire.Word(page))
	l.pages[0] = page[end:]
	if end == len(page) {
		l.pages[0] = nil
		l.pages = l.pages[1:]
	}
	return page[sizeBytes:end:end]
}
