package sdk

import (
	"errors"

	"github.com/weir/weir/sdk/keyed"
)

// keyTable holds the states of a Keyed. Each slot stands alone, so that saving it takes time by the slot.
type keyTable[S any] struct {
	Keyed[S]
	codec  codec[S]
	keys   keyed.Table[entry[S]]
	slots  [keyed.Slots]keySlot[S]
	timers timers[S]
	ttl    int64
}

type keySlot[S any] struct {
	// changed is what has yet to be saved.
	changed []*entry[S]
	live    int
}

type entry[S any] struct {
	state          S
	key            string
	touched, timer int64
	// wake is its place among the timers: no later than it is due, or keyed.NoTimer if it has none.
	wake int64
	// timerAt is an index in its slot's timers, and changedAt one more than that in changed, or 0.
	timerAt, changedAt int32
	slot               uint8
	// An entry that is not live is a forgotten key, which is kept only until the host learns that what it has stored is gone.
	live, stored bool
}

// run is the loop that every record passes.
func (t *keyTable[S]) run(records []byte, out *Output) {
	t.setTTL(out.keyed.TTL)
	t.timers.hold(out.keyed.Slots)
	out.run = records
	for at := 0; at < len(records) && out.failure == nil; {
		head := readHead(records[at:])
		start := at + recordOverhead
		at = start + int(uint32(head))
		out.header.cursor++
		t.record(start, at, uint32(head>>32), out)
	}
	out.run = nil
	out.header.cursor = 0
	t.advance(out.keyed.Now, out)
}

// takeApart returns the parts of a keyed.Record in one call. Generic code would make one for each.
//
//go:noinline
func (o *Output) takeApart(start, end int) (key, data []byte, slot uint8, time, stageNow, keyNow int64) {
	r := keyed.Record(o.run[start:end:end])
	keyNow = r.Now()
	if r.Leads() {
		keyNow = r.Time()
	}
	return r.Key(), r.Data(), r.Slot(), r.Time(), r.Now(), keyNow
}

// record takes the one between two offsets of the run.
func (t *keyTable[S]) record(start, end int, origin uint32, out *Output) {
	key, data, slot, time, stageNow, now := out.takeApart(start, end)
	if stageNow >= t.timers.next {
		t.advance(stageNow, out)
	}
	if out.keyed.Split {
		out.MarkRecord(out.run[start:end])
	}
	e := t.keys.Find(slot, key)
	if e != nil && e.wake <= now {
		t.catchUp(e, now, out)
	}
	if e == nil || !e.live {
		e = t.entry(slot, key)
	}

	hand := &out.hand
	hand.key = e.key
	hand.start = start
	hand.end = end
	hand.time = time
	hand.now = now
	hand.timer = e.timer
	hand.forget = false
	out.origin = origin
	out.inHook = false
	out.kept = len(out.buffer)
	before := e.state
	if err := t.Record(data, &e.state, out); err != nil || out.unsettled {
		failed := err != nil || out.oversize
		out.settle(err)
		if failed {
			e.state = before
			if e.live && e.changedAt == 0 {
				t.noteChange(e) // What the state refers to may have changed, and must then be the same wherever the key goes.
			}
			t.tidy(e)
			return
		}
	}
	e.touched = max(e.touched, hand.time, now)
	if hand.forget || !e.live || e.changedAt == 0 || hand.timer != e.timer { // Otherwise it is due no sooner than it was.
		t.commit(e, hand)
	}
	if e.wake <= now {
		t.catchUp(e, now, out)
	}
}

// entry finds or adds a key.
func (t *keyTable[S]) entry(slot uint8, key []byte) *entry[S] {
	e := t.keys.Find(slot, key)
	if e == nil {
		var text string
		e, text = t.keys.Add(slot, key)
		*e = entry[S]{key: text, touched: keyed.Never, timer: keyed.NoTimer, wake: keyed.NoTimer, slot: slot}
	}
	return e
}

// commit does what a call has asked for.
func (t *keyTable[S]) commit(e *entry[S], hand *keyInHand) {
	if hand.forget {
		t.forget(e)
		return
	}
	if !e.live {
		e.live = true
		t.slots[e.slot].live++
	}
	if e.changedAt == 0 {
		t.noteChange(e)
	}
	e.timer = hand.timer
	// A timer that is put off, as most are by each record, stays where it is until that time comes.
	if due := t.due(e); due < e.wake {
		t.timers.set(e, due)
	}
}

func (t *keyTable[S]) forget(e *entry[S]) {
	if e.live {
		t.slots[e.slot].live--
	}
	t.timers.set(e, keyed.NoTimer)
	var zero S
	e.state = zero
	e.live = false
	e.touched = keyed.Never
	e.timer = keyed.NoTimer
	if e.stored && e.changedAt == 0 {
		t.noteChange(e)
	}
	t.tidy(e)
}

// tidy removes an entry of which nothing is left to keep or to tell.
func (t *keyTable[S]) tidy(e *entry[S]) {
	if !e.live && !e.stored {
		t.clearChange(e)
		t.keys.Delete(e.slot, e.key)
	}
}

func (t *keyTable[S]) noteChange(e *entry[S]) {
	s := &t.slots[e.slot]
	s.changed = append(s.changed, e)
	e.changedAt = int32(len(s.changed))
}

func (t *keyTable[S]) clearChange(e *entry[S]) {
	if e.changedAt == 0 {
		return
	}
	s := &t.slots[e.slot]
	last := len(s.changed) - 1
	s.changed[last].changedAt = e.changedAt
	s.changed[e.changedAt-1] = s.changed[last]
	s.changed[last] = nil
	s.changed = s.changed[:last]
	e.changedAt = 0
}

func (t *keyTable[S]) Load(saved keyed.Entry) error {
	e := t.entry(saved.Slot(), saved.Key())
	if saved.Deleted() {
		e.stored = false
		t.forget(e)
		return nil
	}
	var zero S
	e.state = zero
	if err := t.codec.decode(saved.State(), &e.state); err != nil {
		return err
	}
	if !e.live {
		e.live = true
		t.slots[e.slot].live++
	}
	e.stored = true
	e.touched = saved.Touched()
	e.timer = saved.Timer()
	t.clearChange(e)
	t.timers.set(e, t.due(e))
	return nil
}

func (t *keyTable[S]) Changes(slot uint8, to *Saver) (more bool, err error) {
	s := &t.slots[slot]
	for len(s.changed) > 0 && !to.Full() {
		e := s.changed[len(s.changed)-1]
		t.clearChange(e)
		e.stored = e.live
		if !e.live {
			to.Delete(bytesOf(e.key))
			t.tidy(e)
			continue
		}
		state, err := t.codec.encode(&e.state)
		if err != nil {
			return false, errOfKey(e.key, err)
		}
		to.Put(bytesOf(e.key), state, e.touched, e.timer)
	}
	return len(s.changed) > 0, nil
}

func (t *keyTable[S]) Drop(slot uint8) {
	t.keys.Drop(slot)
	t.slots[slot] = keySlot[S]{}
	t.timers.drop(slot)
}

func (t *keyTable[S]) Len(slot uint8) int { return t.slots[slot].live }

func errOfKey(key string, err error) error {
	return errors.New("key " + keyed.Show(bytesOf(key)) + ": " + err.Error())
}
