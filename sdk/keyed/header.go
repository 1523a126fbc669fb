package keyed

// HeaderSize is the size of a Header, and of a Task.
const HeaderSize = 64

// Header lies between the batch's header and the records, in each call of a keyed module.
type Header struct {
	// Now is a time whose timers fire before the call ends: in a batch's last call, the stage's time after that batch.
	Now int64
	// TTL is how long an untouched key is kept, or 0 for ever.
	TTL int64
	// Hurry is written by the guest: a time for later batches to start from, or NoTimer to wait for no input. 0 asks nothing.
	Hurry int64
	// EventTime says that times come from the records, not the clock.
	EventTime bool
	// Split says that other instances have other slots, so that outputs need marks.
	Split bool
	_     [2]byte
	// Elapsed is how many whole milliseconds the clock has passed since the batch before, or 0 if there was none.
	Elapsed uint32
	// Slots are those whose records and timers are this instance's. It may have loaded others.
	Slots SlotSet
}

// Put writes h to the first HeaderSize bytes of b.
func (h Header) Put(b []byte) {
	putWord(b, uint64(h.Now))
	putWord(b[8:], uint64(h.TTL))
	putWord(b[16:], uint64(h.Hurry))
	putWord(b[24:], bit(h.EventTime)|bit(h.Split)<<8|uint64(h.Elapsed)<<32)
	for i, slots := range h.Slots {
		putWord(b[32+8*i:], slots)
	}
}

// ReadHeader decodes the first HeaderSize bytes of b.
func ReadHeader(b []byte) Header {
	return Header{
		Now: int64(word(b)), TTL: int64(word(b[8:])), Hurry: int64(word(b[16:])), EventTime: b[24] != 0, Split: b[25] != 0,
		Elapsed: uint32(word(b[24:]) >> 32), Slots: SlotSet{word(b[32:]), word(b[40:]), word(b[48:]), word(b[56:])},
	}
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// Action is what a Task asks for.
type Action uint32

const (
	// Load takes the entries that follow the task.
	Load Action = iota
	// Changes emits the entries of a slot that have changed or gone since they were last emitted so, or loaded.
	Changes
	// Drop forgets a slot, and its changes.
	Drop
)

// Task starts the input of weir_state.
type Task struct {
	Action Action
	// Count is the number of entries that follow.
	Count uint32
	Slot  uint32
	// Limit is the number of bytes after which the guest begins no other entry.
	Limit uint32
	// TTL is as in a Header.
	TTL int64
	// More and Keys are written by the guest, for Changes: 1 if the limit stopped it, and the number of keys in the slot.
	More, Keys uint32
	_          uint32
	// Cursor is written by the guest: one more than the index of the entry in hand.
	Cursor uint32
}

// Put writes t to the first HeaderSize bytes of b.
func (t Task) Put(b []byte) {
	clear(b[:HeaderSize])
	putWord(b, uint64(t.Count)<<32|uint64(t.Action))
	putWord(b[8:], uint64(t.Limit)<<32|uint64(t.Slot))
	putWord(b[16:], uint64(t.TTL))
	putWord(b[24:], uint64(t.Keys)<<32|uint64(t.More))
	putWord(b[32:], uint64(t.Cursor)<<32)
}

// ReadTask decodes the first HeaderSize bytes of b.
func ReadTask(b []byte) Task {
	return Task{
		Action: Action(word(b)), Count: uint32(word(b) >> 32), Slot: uint32(word(b[8:])), Limit: uint32(word(b[8:]) >> 32),
		TTL: int64(word(b[16:])), More: uint32(word(b[24:])), Keys: uint32(word(b[24:]) >> 32), Cursor: uint32(word(b[32:]) >> 32),
	}
}
