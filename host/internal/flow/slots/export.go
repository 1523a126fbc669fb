package slots

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// A checkpoint and the switch of a move both need every change up to one batch, and no batch goes on until they
// have it. So both first fetch changes in steps between the parts, until hardly any are left.

// Size is some keys, and the bytes of their entries.
type Size struct{ Keys, Bytes int64 }

// Memory estimates what a guest needs for them, with its tables and as much again of garbage.
func (s Size) Memory() int64 { return 2 * (s.Bytes + keyMemory*s.Keys) }

// Sizes has that of each slot.
type Sizes [keyed.Slots]Size

func (s *Sizes) total() (total Size) {
	for _, size := range s {
		total.Keys += size.Keys
		total.Bytes += size.Bytes
	}
	return total
}

// Task is what a Job asks of the log.
type Task byte

const (
	// Append adds Entries.
	Append Task = iota
	// Seal makes a checkpoint of the log, with Entries as its head.
	Seal
	// Open begins a copy, named Move, of what the log has of Slots.
	Open
	// Read returns the next entries of that copy.
	Read
	// Close ends it.
	Close
)

// Job is for the stage's log, which does them in order.
type Job struct {
	Task    Task
	Entries abi.Records
	Move    uint64
	Slots   keyed.SlotSet
	// CPU is what the holders have spent on a checkpoint.
	CPU time.Duration
}

// Done answers an Append with the Sizes after it, and a Read with Entries, of which there are none at the end.
type Done struct {
	Job     Job
	Sizes   *Sizes
	Entries abi.Records
}

// chase fetches the changes of some slots from their owner.
type chase struct {
	// move is nil for the slots that stay.
	move *move
	// asked counts the unanswered orders, of which the last followed batch askedAfter.
	asked      int
	askedAfter uint64
	// behind says that the last answer left changes. If there are none after batch cleanAfter, it says so.
	behind     bool
	cleanAfter uint64
}

func newChase(m *move) *chase { return &chase{move: m, behind: true} }

func (h *Home) job(j Job) { h.effects.Jobs = append(h.effects.Jobs, j) }

// Logged takes the outcome of a Job.
func (h *Home) Logged(now time.Time, done Done) Effects {
	h.now = now
	switch done.Job.Task {
	case Append:
		h.logging -= len(done.Job.Entries)
		h.Sizes = *done.Sizes
	case Read:
		if i := slices.IndexFunc(h.moves, func(m *move) bool { return m.id == done.Job.Move }); i >= 0 {
			h.moves[i].read(done.Entries)
		}
	default:
	}
	return h.advance()
}

func (h *Home) setTidying(tidying bool) {
	if tidying && !h.tidying {
		for _, holder := range h.holders {
			holder.changes.behind = true
		}
		for _, m := range h.moves {
			m.changes.behind = true
		}
	}
	h.tidying = tidying
}

// chases yields each chase that has slots, with their owner.
func (h *Home) chases(yield func(*holder, *chase, keyed.SlotSet)) {
	for _, holder := range h.holders {
		staying := holder.owned
		for _, m := range h.moves {
			if m.from == holder {
				yield(holder, m.changes, m.slots)
				for i := range staying {
					staying[i] &^= m.slots[i]
				}
			}
		}
		if !empty(staying) {
			yield(holder, holder.changes, staying)
		}
	}
}

func (h *Home) tidy() bool {
	tidy := h.tidying
	h.chases(func(_ *holder, c *chase, _ keyed.SlotSet) { tidy = tidy && !c.behind })
	return tidy
}

// export asks for the changes that are wanted, and seals the log once a checkpoint has all.
func (h *Home) export() {
	if h.sealing == nil && !h.tidying && len(h.moves) == 0 {
		return
	}
	clean := true
	h.chases(func(owner *holder, c *chase, slots keyed.SlotSet) {
		clean = clean && c.cleanAfter == h.taken
		switch {
		case c.cleanAfter == h.taken || c.asked > 0 && c.askedAfter == h.taken || h.logFull():
		case h.sealing != nil || c.move.in(switching):
			h.ask(owner, c, slots, hurriedSteps*h.StepBytes)
		case !h.tidying && c.move != nil && c.move.phase < following && h.backedUp(c.move):
			c.behind = true // They wait at their owner, where a key's later change replaces its earlier one.
		case h.tidying || c.move != nil:
			h.ask(owner, c, slots, h.exportStep+h.dirtied(c, slots))
		}
	})
	if clean && h.sealing != nil {
		h.sealing.CPU = h.savingCPU
		h.job(*h.sealing)
		h.sealing = nil
		h.savingCPU = 0
	}
}

func (h *Home) logFull() bool { return h.logging > queuedSteps*h.StepBytes }

// dirtied is the bytes that the last batch may have added to a chase. A step that takes those too gains on the changes.
func (h *Home) dirtied(c *chase, slots keyed.SlotSet) (bytes int) {
	if c.askedAfter < h.taken {
		for slot := range slots.All() {
			bytes += h.records[slot] * h.entryBytes
		}
	}
	return min(bytes, hurriedSteps*h.StepBytes)
}

func (h *Home) ask(owner *holder, c *chase, slots keyed.SlotSet, limit int) {
	c.asked++
	c.askedAfter = h.taken
	h.order(owner, &order{chase: c, after: h.taken, Order: message.Order{Task: message.Export, Limit: limit, Keyed: keyed.Header{Slots: slots}}})
	owner.exported = owner.next()
}

func (h *Home) exported(o *order) {
	a, c := o.answer, o.chase
	c.asked--
	c.behind = a.More
	if !a.More {
		c.cleanAfter = o.after
	}
	if c.move == nil {
		h.savingCPU += a.Visit.CPU
	}
	entries := a.Records
	if a.Buffer != nil {
		entries = slices.Clone(entries)
		a.Buffer.Release()
	}
	if len(entries) == 0 {
		return
	}
	h.exportStep = h.paced(h.exportStep, len(entries), a.Visit.CPU)
	h.entryBytes = len(entries) / max(1, a.Visit.Out)
	h.logging += len(entries)
	h.job(Job{Task: Append, Entries: entries})
	if c.move != nil {
		c.move.changed = append(c.move.changed, entries...)
	}
}
