package kept

import "github.com/weir/weir/sdk/keyed"

// Key is one key, and what a built-in has for it.
type Key[V any] struct {
	Text  string
	Slot  uint8
	Value V
}

// Table finds keys. The zero Table is empty.
type Table[V any] struct{ keyed.Table[Key[V]] }

// Open returns a key, which it adds if need be.
func (t *Table[V]) Open(slot uint8, text []byte) *Key[V] {
	if k := t.Find(slot, text); k != nil {
		return k
	}
	k, name := t.Add(slot, text)
	k.Text = name
	k.Slot = slot
	return k
}

// OpenSaved is Open for the key of an entry.
func (t *Table[V]) OpenSaved(e Entry) *Key[V] { return t.Open(keyed.Slot(e.Key), e.Key) }

// Delete takes a key out.
func (t *Table[V]) Delete(k *Key[V]) { t.Table.Delete(k.Slot, k.Text) }

// Keys yields those of some slots, in no order.
func (t *Table[V]) Keys(slots *keyed.SlotSet, yield func(*Key[V])) {
	for k := range t.Values(*slots) {
		yield(k)
	}
}

// Part starts an item that a record gave rise to, and is named by that record's ordinal.
type Part[V any] struct {
	Note
	Key     *Key[V]
	Ordinal uint64
}

// Part returns the start of an item of k.
func (k *Key[V]) Part(ordinal uint64) Part[V] { return Part[V]{Note{Slot: k.Slot}, k, ordinal} }

// AppendName is that of an Item.
func (p *Part[V]) AppendName(dst []byte) []byte {
	return AppendOrdinal(append(append(dst, p.Key.Text...), 0), p.Ordinal)
}

// AppendOrder is that of a Timed item, for those that go in the order of their records.
func (p *Part[V]) AppendOrder(dst []byte) []byte { return AppendOrdinal(dst, p.Ordinal) }
