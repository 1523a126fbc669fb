package sdk

import (
	"cmp"
	"slices"

	"github.com/weir/weir/sdk/keyed"
)

// This file has what time does to the keys of a keyTable.

func (t *keyTable[S]) setTTL(ttl int64) {
	if ttl == t.ttl {
		return
	}
	t.ttl = ttl
	for e := range t.entries(keyed.AllSlots) {
		t.timers.set(e, t.due(e))
	}
}

// entries yields the live keys of some slots.
func (t *keyTable[S]) entries(slots keyed.SlotSet) func(yield func(*entry[S]) bool) {
	return func(yield func(*entry[S]) bool) {
		for e := range t.keys.Values(slots) {
			if e.live && !yield(e) {
				return
			}
		}
	}
}

// due is when a key's timer fires or it is forgotten, whichever comes first.
func (t *keyTable[S]) due(e *entry[S]) int64 {
	if t.ttl == 0 || e.touched >= keyed.NoTimer-t.ttl {
		return e.timer
	}
	return min(e.timer, e.touched+t.ttl)
}

// advance does what is due by now, in order of time and then key.
func (t *keyTable[S]) advance(now int64, out *Output) {
	for e := t.timers.first(); e != nil && e.wake <= now && out.failure == nil; e = t.timers.first() {
		if t.due(e) == e.wake {
			out.Mark(e.wake, 0, bytesOf(e.key))
			t.fire(e, out)
		}
		if e.live {
			t.timers.set(e, t.due(e))
		}
	}
}

// catchUp is advance for one key, as a part of the record in hand.
func (t *keyTable[S]) catchUp(e *entry[S], now int64, out *Output) {
	for e.live && t.due(e) <= min(now, keyed.NoTimer-1) && out.failure == nil {
		t.fire(e, out)
	}
}

// fire does what is next due for a key.
func (t *keyTable[S]) fire(e *entry[S], out *Output) {
	at := e.timer
	if t.due(e) < at {
		t.forget(e)
		return
	}
	e.timer = keyed.NoTimer
	t.hook(t.Timer, e, at, out)
}

// hook calls Timer or End. A timer that it sets is later than its own time, so that time moves on.
func (t *keyTable[S]) hook(f func(*S, *Output) error, e *entry[S], at int64, out *Output) {
	out.hand = keyInHand{key: e.key, time: at, now: at, timer: e.timer, ending: out.hand.ending}
	out.origin = noOrigin
	out.inHook = true
	var err error
	if f != nil {
		err = f(&e.state, out)
	}
	if err == nil && out.oversize {
		err = errOversize
	}
	if err != nil {
		out.failure = errOfKey(e.key, err)
	}
	out.hand.timer = max(out.hand.timer, at+1)
	t.commit(e, &out.hand)
}

// end fires the timers that event time has left, once each, and then ends each key.
func (t *keyTable[S]) end(out *Output) error {
	out.hand.ending = true
	var left []*entry[S]
	for e := range t.entries(out.keyed.Slots) {
		if out.keyed.EventTime && e.timer != keyed.NoTimer && t.due(e) == e.timer {
			left = append(left, e)
		}
	}
	slices.SortFunc(left, func(a, b *entry[S]) int { return cmp.Or(cmp.Compare(a.timer, b.timer), cmp.Compare(a.key, b.key)) })
	for _, e := range left {
		out.Mark(e.timer, 0, bytesOf(e.key))
		if t.fire(e, out); out.failure != nil {
			return out.failure
		}
	}
	if t.End == nil {
		return nil
	}
	left = slices.AppendSeq(left[:0], t.entries(out.keyed.Slots))
	slices.SortFunc(left, func(a, b *entry[S]) int { return cmp.Compare(a.key, b.key) })
	for _, e := range left {
		out.Mark(keyed.NoTimer, 0, bytesOf(e.key))
		if t.hook(t.End, e, out.keyed.Now, out); out.failure != nil {
			return out.failure
		}
	}
	return nil
}
