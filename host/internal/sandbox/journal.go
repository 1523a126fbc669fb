package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// These stand for the length of a call's table.
const (
	// sameTable says that it is the table of the call before.
	sameTable = math.MaxUint32
	// stateCall says that the call is of weir_state, which has none.
	stateCall = sameTable - 1
)

// call is the input of weir_process or, if it is a task, of weir_state.
type call struct {
	head    []byte
	records abi.Records
	table   provenance.Table
	task    bool
}

// journal leads a new guest to the state of the last successful call: a base,
// and the calls since. A stateless operator's spans only the current batch.
type journal struct {
	base image // empty for a guest that has just started
	// earlier and then calls hold, for each call, the length of its table, the table, its head and the records.
	earlier []*scratch.Blob
	calls   []byte
	size    int
	table   []byte // the last call's
	// cost is the CPU that the calls took. It is kept as of the start of the
	// current batch, so it is negative after a rebase in the middle of one.
	cost time.Duration
}

// sparePages has memory for calls. New memory costs more in page faults than the copy into it does.
var sparePages = sync.Pool{New: func() any { return new([chunk.Size]byte) }}

func (j *journal) forgetCalls() {
	for _, blob := range j.earlier {
		if page := blob.Recycle(); cap(page) == chunk.Size {
			sparePages.Put((*[chunk.Size]byte)(page[:chunk.Size]))
		}
	}
	*j = journal{base: j.base, calls: j.calls[:0], table: j.table[:0]}
}

func (j *journal) reset() {
	j.forgetCalls()
	j.base.chunks().Release()
	j.base = image{}
}

func (j *journal) add(space *scratch.Space, c call) {
	length := uint32(len(c.table))
	switch {
	case c.task:
		length = stateCall
	case bytes.Equal(c.table, j.table):
		length = sameTable
		c.table = nil
	default:
		j.table = append(j.table[:0], c.table...)
	}
	size := 4 + len(c.table) + len(c.head) + len(c.records)
	if len(j.calls) > 0 && len(j.calls)+size > chunk.Size {
		j.earlier = append(j.earlier, space.Keep(j.calls))
		j.calls = sparePages.Get().(*[chunk.Size]byte)[:0]
	}
	if need := len(j.calls) + size; need > cap(j.calls) {
		j.calls = append(make([]byte, 0, max(need, min(2*cap(j.calls), chunk.Size))), j.calls...)
	}
	j.calls = append(le.AppendUint32(j.calls, length), c.table...)
	j.calls = append(append(j.calls, c.head...), c.records...)
	j.size += size
}

// remember journals a successful call.
func (o *Operator) remember(c call) error {
	for i, slots := range o.output.keyed.Slots {
		o.handed.unsaved[i] |= slots
	}
	if o.journal.size+len(c.records) > o.journalLimit() && !o.module.facts.ChangesReferences {
		return o.rebase(false)
	}
	if !o.module.readsTable() {
		c.table = nil
	}
	o.journal.add(o.scratch, c)
	return nil
}

// rebase replaces the journal with the guest's present state.
func (o *Operator) rebase(snapshot bool) error {
	head, err := o.guest.head(o.module.hash)
	if err != nil {
		return err
	}
	o.journal.forgetCalls()
	o.handed.rebased()
	err = o.journal.base.update(o.guest, head, snapshot)
	o.journal.cost = -o.meter.used()
	return err
}

// revive makes sure that there is a guest, in the state of the last successful call.
func (o *Operator) revive() error {
	if o.guest != nil {
		return nil
	}
	o.handed.faulted = true
	began, said := o.meter.used(), o.console.mark()
	o.output.muted = true
	defer func() {
		o.output.muted = false
		o.console.rewind(said)
	}()
	if err := o.startGuest(); err != nil {
		o.discardGuest()
		return err
	}
	started := o.meter.used()
	if err := o.replay(); err != nil {
		o.discardGuest()
		return err
	}
	// Faults come in runs, so a replay that cost more than the start is not repeated.
	if o.meter.used()-started > started-began && o.journal.size+o.handed.settled > 0 && !o.module.facts.ChangesReferences {
		return o.rebase(false)
	}
	return nil
}

func (o *Operator) replay() error {
	if err := o.replayFirst(&o.handed.entries, o.handed.settled); err != nil {
		return err
	}
	return o.replayFirst(&o.journal, o.journal.size)
}

// replayFirst repeats the calls in the first bytes of a journal.
func (o *Operator) replayFirst(j *journal, size int) error {
	var table provenance.Table
	for _, blob := range j.earlier {
		calls, err := blob.Bytes()
		if err != nil {
			return err
		}
		calls = calls[:min(size, len(calls))]
		size -= len(calls)
		if table, err = o.replayCalls(calls, table); err != nil {
			return err
		}
	}
	_, err := o.replayCalls(j.calls[:size], table)
	return err
}

// replayCalls takes the table of the call before these, and returns that of the last.
func (o *Operator) replayCalls(calls []byte, table provenance.Table) (provenance.Table, error) {
	timeout := replaySlack * max(o.options.Timeout, DefaultTimeout)
	for len(calls) > 0 {
		length := le.Uint32(calls)
		calls = calls[4:]
		headSize := o.module.headSize()
		if length == stateCall {
			headSize = keyed.HeaderSize
		} else if length != sameTable {
			table = calls[:length]
			calls = calls[length:]
		}
		head, count := calls[:headSize], int(le.Uint32(calls[abi.OffsetCount:]))
		records, rest := abi.Records(calls[headSize:]).Cut(count)
		var err error
		if length == stateCall {
			_, err = o.guest.perform(head, records, timeout)
		} else {
			_, err = o.guest.feed(head, records, table, o.keyedTimeout(part{count: count}, timeout))
		}
		if f, ok := errors.AsType[*fault](err); ok {
			return nil, fmt.Errorf("the operator failed on records that it had accepted before: %s", f.detailed())
		} else if err != nil {
			return nil, err
		}
		calls = rest
	}
	return table, nil
}
