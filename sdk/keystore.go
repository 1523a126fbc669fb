package sdk

import (
	"errors"

	"github.com/weir/weir/sdk/keyed"
)

// This file is for a keyed operator that keeps its own tables and timers.

// RegisterKeyStore makes the module a keyed operator whose Run takes each record as a [keyed.Record], and
// whose Keys hands over its state. It must keep the rules that docs/abi.md gives for a keyed module.
func RegisterKeyStore(setup Setup) { register(Service{Setup: setup, Stateful: true, Keyed: true}) }

// KeyStore is a keyed operator's state. It is called between batches.
type KeyStore interface {
	// Load replaces or deletes one key, which does not count as a change. The entry is valid only during the call.
	Load(entry keyed.Entry) error
	// Changes saves the keys of a slot that have changed or gone since they were
	// last saved or loaded, until the saver is full. It reports whether any are left.
	Changes(slot uint8, to *Saver) (more bool, err error)
	// Drop forgets a slot, with its timers and its changes.
	Drop(slot uint8)
	// Len returns the number of keys in a slot.
	Len(slot uint8) int
}

// Saver takes the entries of one slot.
type Saver struct {
	out  *Output
	room int
	// entry is room for the one in hand.
	entry []byte
	err   error
}

// Put saves a key. timer may be [keyed.NoTimer].
func (s *Saver) Put(key, state []byte, touched, timer int64) {
	if len(key) > keyed.MaxKey || keyed.EntryHead+len(key)+len(state) > maxRecord {
		s.err = errors.New("the state of key " + keyed.Show(key) + " is larger than the limit of 16 MiB; keep less, or use a finer key")
		return
	}
	s.emit(keyed.AppendEntry(s.entry[:0], key, state, touched, timer))
}

// Delete saves that a key has gone.
func (s *Saver) Delete(key []byte) { s.emit(keyed.AppendDeleted(s.entry[:0], key)) }

// Full reports whether the host wants no more for now.
func (s *Saver) Full() bool { return s.room <= 0 }

func (s *Saver) emit(entry []byte) {
	s.entry = entry
	s.room -= recordOverhead + len(entry)
	s.out.Emit(entry)
}

// Keyed returns the keyed header of the call in hand.
func (o *Output) Keyed() *keyed.Header { return o.keyed }

// MarkRecord says that the outputs which follow are those of a record.
func (o *Output) MarkRecord(r keyed.Record) {
	if o.keyed.Split {
		o.Mark(r.Now(), r.Ordinal(), nil)
	}
}

// Mark says where the outputs which follow belong among those of other instances. See [keyed.AppendMark].
func (o *Output) Mark(time int64, ordinal uint64, order []byte) {
	if !o.keyed.Split {
		return
	}
	if o.markEnd != len(o.buffer) {
		o.markStart = len(o.buffer) // Otherwise the last mark had no outputs, and is replaced.
	}
	var head [recordOverhead]byte
	putHead(head[:], uint64(keyed.MarkOrigin)<<32|uint64(keyed.MarkHead+len(order)))
	o.buffer = keyed.AppendMark(append(o.buffer[:o.markStart], head[:]...), time, ordinal, order)
	o.markEnd = len(o.buffer)
}

// TimeRules say how the host advances event time. They are in nanoseconds.
type TimeRules struct {
	// A step longer than Jump, or to more than Skew ahead of the clock, waits for the next record to agree.
	Jump, Skew int64
	// Idle is how long a silent input is waited for.
	Idle int64
	// Lateness is how far the stage's time stays behind that of its inputs.
	Lateness int64
	// FollowClock lets time advance with the clock while every input is idle.
	FollowClock bool
}

// UseEventTime is called in a [Setup], to replace the host's rules.
func UseEventTime(rules TimeRules) { hostUseEventTime(&rules) }

// perform handles one call of weir_state.
func (in *instance) perform(task *keyed.Task, entries []byte) error {
	store := in.operator.Keys
	switch task.Action {
	case keyed.Load:
		if table, ok := store.(interface{ setTTL(ttl int64) }); ok {
			table.setTTL(task.TTL)
		}
		for len(entries) > 0 {
			end := recordOverhead + int(uint32(readHead(entries)))
			task.Cursor++
			if err := store.Load(entries[recordOverhead:end:end]); err != nil {
				return err
			}
			entries = entries[end:]
		}
	case keyed.Changes:
		return in.save(task)
	case keyed.Drop:
		store.Drop(uint8(task.Slot))
	}
	return nil
}

func (in *instance) save(task *keyed.Task) error {
	out, saver := &in.out, &in.saver
	out.origin = 0
	out.inHook = true
	*saver = Saver{out: out, room: int(task.Limit), entry: saver.entry}
	more, err := in.operator.Keys.Changes(uint8(task.Slot), saver)
	if more {
		task.More = 1
	}
	task.Keys = uint32(in.operator.Keys.Len(uint8(task.Slot)))
	out.flush()
	if err != nil {
		return err
	}
	return saver.err
}
