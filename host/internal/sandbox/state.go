package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// maxSaved bounds the limit of one call of Changes.
const maxSaved = 16 << 20

// StateError is a keyed guest's failure to read a key's state.
type StateError struct{ Key, Reason string }

func (e *StateError) Error() string {
	return fmt.Sprintf("the module cannot read the state of key %s: %s", e.Key, e.Reason)
}

// Saved is some of a slot's state.
type Saved struct {
	// Entries is dst with a record added for each keyed.Entry. A later one replaces an earlier.
	Entries abi.Records
	// More says that the limit left some changes for the next call.
	More bool
	// Keys is the number that the slot has.
	Keys int
}

// Changes hands over about limit bytes of a slot's keys that have changed or gone since they were last
// handed over or loaded. Like Load and Drop it comes between batches, and an error leaves the operator beyond use.
func (o *Operator) Changes(ctx context.Context, slot uint8, limit int, dst abi.Records, yield func(cpu time.Duration)) (Saved, error) {
	limit = min(max(limit, 1), maxSaved)
	s := &saving{entries: dst, slot: slot, most: len(dst) + limit + 2*abi.MaxRecord}
	var left keyed.Task
	err := o.between(ctx, yield, func() (err error) {
		left, err = o.perform(keyed.Task{Action: keyed.Changes, Slot: uint32(slot), Limit: uint32(limit)}, nil, s)
		if f, ok := errors.AsType[*fault](err); ok {
			return fmt.Errorf("the operator failed to save its state: %s", f.detailed())
		}
		return err
	})
	if err != nil {
		return Saved{Entries: dst}, err
	}
	return Saved{Entries: s.entries, More: left.More != 0 && len(s.entries) > len(dst), Keys: int(left.Keys)}, nil
}

// Load applies entries in order. They do not count as changes. One that the guest cannot read is a *StateError.
func (o *Operator) Load(ctx context.Context, entries abi.Records, yield func(cpu time.Duration)) error {
	return o.between(ctx, yield, func() error {
		count, valid := entries.Count()
		if !valid || !validEntries(entries) {
			return errors.New("the saved state is damaged")
		}
		for rest := (part{records: entries, count: count}); rest.count > 0; {
			var next part
			next, rest = rest.cut(rest.count)
			left, err := o.perform(keyed.Task{Action: keyed.Load, Count: uint32(next.count)}, next.records, nil)
			if f, ok := errors.AsType[*fault](err); ok {
				return unreadable(next, left.Cursor, f)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

func validEntries(entries abi.Records) bool {
	for _, entry := range entries.All() {
		if !keyed.Entry(entry).Valid() {
			return false
		}
	}
	return true
}

func unreadable(entries part, cursor uint32, f *fault) error {
	if cursor == 0 || int(cursor) > entries.count {
		return fmt.Errorf("the operator failed to load its state: %s", f.detailed())
	}
	_, rest := entries.records.Cut(int(cursor - 1))
	_, entry, _ := rest.Next()
	return &StateError{Key: keyed.Show(keyed.Entry(entry).Key()), Reason: f.reason}
}

// Drop forgets a slot, with its timers and its changes.
func (o *Operator) Drop(ctx context.Context, slot uint8, yield func(cpu time.Duration)) error {
	return o.between(ctx, yield, func() error {
		_, err := o.perform(keyed.Task{Action: keyed.Drop, Slot: uint32(slot)}, nil, nil)
		if f, ok := errors.AsType[*fault](err); ok {
			return fmt.Errorf("the operator failed to drop a slot: %s", f.detailed())
		}
		return err
	})
}

// between does work on a keyed operator's state.
func (o *Operator) between(ctx context.Context, yield func(cpu time.Duration), work func() error) error {
	if o.broken != nil {
		return o.broken
	}
	if !o.module.Keyed() {
		return errors.New("the operator is not keyed")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	o.meter.begin(ctx, yield)
	defer func() { o.meter = meter{} }()
	if err := work(); err != nil {
		o.abandonBatch(err)
		return err
	}
	o.journal.cost += o.meter.used()
	return nil
}

// perform makes one call of weir_state, and journals it. It returns the task as the guest left it.
func (o *Operator) perform(task keyed.Task, entries abi.Records, s *saving) (keyed.Task, error) {
	if err := o.revive(); err != nil {
		return task, err
	}
	task.TTL = int64(o.options.TTL)
	head := o.head[:keyed.HeaderSize]
	task.Put(head)
	var before int
	if s != nil {
		before = len(s.entries)
	}
	o.output.saving = s
	left, err := o.guest.perform(head, entries, replaySlack*max(o.options.Timeout, DefaultTimeout))
	o.output.saving = nil
	switch f, ok := errors.AsType[*fault](err); {
	case ok && f.cause == outOfMemory:
		return left, o.errOutgrown()
	case err != nil:
		return left, err
	case o.options.LoadsIdleSlots:
		return left, o.remember(call{head: head, records: entries, task: true})
	case s != nil:
		entries = s.entries[before:]
	}
	return left, o.rememberTask(task, entries, left.More != 0 && len(entries) > 0)
}

func (g *guest) perform(head []byte, entries abi.Records, timeout time.Duration) (keyed.Task, error) {
	length := len(head) + len(entries)
	input, err := g.allocate(length, timeout)
	if err != nil {
		return keyed.Task{}, err
	}
	copy(input[copy(input, head):], entries)
	err = g.submit(g.state, length, watch{limit: timeout, records: keyed.ReadTask(head).Count})
	return keyed.ReadTask(g.memory.data[g.input:]), err
}

// saving checks and gathers the entries that a guest emits.
type saving struct {
	entries abi.Records
	slot    uint8
	most    int
}

func (s *saving) add(run abi.Records) {
	if _, valid := run.Count(); !valid || !validEntries(run) {
		panic(faultf("emitted an entry that is cut short, or larger than %s", size(abi.MaxRecord)))
	}
	for _, content := range run.All() {
		if entry := keyed.Entry(content); entry.Slot() != s.slot || keyed.Slot(entry.Key()) != s.slot {
			panic(faultf("emitted the key %s, which is not of slot %d", keyed.Show(entry.Key()), s.slot))
		}
	}
	if len(s.entries)+len(run) > s.most {
		panic(faultf("went on emitting entries past the limit of the task"))
	}
	s.entries = append(s.entries, run...)
}
