package sandbox

import (
	"time"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// handed spares a keyed operator the pause in which all its memory is copied. Whenever it has handed over every change, as it
// has at each checkpoint, the entries that it has loaded and handed over lead to its state, and the journal's calls are forgotten.
type handed struct {
	// entries has calls that load those, and that drop slots, since the journal's base. Its first settled bytes come before the journal's calls.
	entries journal
	settled int
	// unsaved has the slots that may have changes.
	unsaved keyed.SlotSet
	// stale says that the base was taken with changes. No entry need tell that a key among those has gone.
	stale bool
	// faulted says that the operator has had to be made again.
	faulted bool
}

// rebased notes that the journal has a new base.
func (h *handed) rebased() {
	h.entries.forgetCalls()
	h.settled = 0
	h.stale = h.unsaved != keyed.SlotSet{}
}

// replayLimit is the CPU that the journal's calls may take. Large states are slow to copy, so they are allowed more.
func (o *Operator) replayLimit() time.Duration {
	limit := maxReplay * time.Duration(1+o.Memory()>>24)
	if o.module.Keyed() && !o.handed.faulted {
		return max(limit, maxKeyedReplay)
	}
	return limit
}

func (o *Operator) journalLimit() int { return max(minJournal, int(o.Memory())) }

// rememberTask journals a task that has loaded or handed over entries, or dropped a slot. Handing over is replayed as
// loading, since a guest that was made from entries might choose other keys.
func (o *Operator) rememberTask(task keyed.Task, entries abi.Records, more bool) error {
	h := &o.handed
	if task.Action != keyed.Load && !more {
		h.unsaved.Remove(uint8(task.Slot))
	}
	var calls []call
	add := func(task keyed.Task, entries abi.Records) {
		head := make([]byte, keyed.HeaderSize)
		task.Put(head)
		calls = append(calls, call{head: head, records: entries, task: true})
	}
	if task.Action == keyed.Drop {
		add(task, nil)
	}
	count, _ := entries.Count()
	for rest := (part{records: entries, count: count}); rest.count > 0; {
		var next part
		next, rest = rest.cut(rest.count)
		add(keyed.Task{Action: keyed.Load, Count: uint32(next.count), TTL: task.TTL}, next.records)
	}
	saved := h.unsaved == keyed.SlotSet{}
	for _, c := range calls {
		if !h.stale {
			h.entries.add(o.scratch, c)
		}
		if h.stale || !saved {
			o.journal.add(o.scratch, c)
		}
	}
	if saved && !h.stale {
		o.journal.forgetCalls()
		h.settled = h.entries.size
	}
	// A base that is taken with no changes is the better one, so it is taken early.
	due := 2*o.journal.size > o.journalLimit() || 2*o.journal.cost > o.replayLimit() || h.entries.size > maxHanded*o.journalLimit()
	if (saved && due || o.journal.size > o.journalLimit()) && !o.module.facts.ChangesReferences {
		return o.rebase(false)
	}
	return nil
}
