package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// journal leads a new guest to the state of the last successful call: a base,
// and the calls since. A stateless operator's spans only the current batch.
type journal struct {
	base     []byte // a snapshot, or empty for a guest that has just started
	ownsBase bool   // whether base can be overwritten
	calls    []byte // each a header and its records
	// tables has that of each call, if the module reads tables. The calls of a batch share one.
	tables     []provenance.Table
	tableBytes int
	// cost is the CPU that the calls took. It is kept as of the start of the
	// current batch, so it is negative after a reset in the middle of one.
	cost time.Duration
}

func (j *journal) reset(base []byte) {
	if cap(j.calls) > 2*minJournal {
		j.calls = nil
	}
	*j = journal{base: base, calls: j.calls[:0]}
}

func (j *journal) add(h abi.Header, records abi.Records) {
	if need := len(j.calls) + abi.HeaderSize + len(records); need > cap(j.calls) {
		j.calls = append(make([]byte, 0, max(need, 2*cap(j.calls))), j.calls...)
	}
	at := len(j.calls)
	j.calls = append(j.calls[:at+abi.HeaderSize], records...)
	h.Put(j.calls[at:])
}

func (j *journal) addTable(table provenance.Table) {
	if n := len(j.tables); n > 0 && bytes.Equal(j.tables[n-1], table) {
		j.tables = append(j.tables, j.tables[n-1])
		return
	}
	j.tables = append(j.tables, bytes.Clone(table))
	j.tableBytes += len(table)
}

// remember journals a successful call.
func (o *Operator) remember(h abi.Header, records abi.Records) error {
	if h.Flags&abi.EndOfBatch != 0 && !o.module.Stateful() {
		o.journal.reset(nil)
		return nil
	}
	if len(o.journal.calls)+o.journal.tableBytes+len(records) > max(minJournal, int(o.Memory())) && !o.module.facts.ChangesReferences {
		return o.rebase()
	}
	if o.module.readsTable() {
		o.journal.addTable(o.table)
	}
	o.journal.add(h, records)
	return nil
}

// rebase replaces the journal with the guest's present state.
func (o *Operator) rebase() error {
	j := &o.journal
	var buffer []byte
	if j.ownsBase {
		buffer = j.base[:0]
	}
	base, err := o.guest.image(o.module.hash, buffer)
	*j = journal{base: base, ownsBase: true, calls: j.calls[:0], cost: -o.meter.used()}
	return err
}

// revive makes sure that there is a guest, in the state of the last successful call.
func (o *Operator) revive() error {
	if o.guest != nil {
		return nil
	}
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
	if o.meter.used()-started > started-began && len(o.journal.calls) > 0 && !o.module.facts.ChangesReferences {
		return o.rebase()
	}
	return nil
}

func (o *Operator) replay() error {
	timeout := replaySlack * max(o.options.Timeout, DefaultTimeout)
	tables := o.journal.tables
	for calls := o.journal.calls; len(calls) > 0; {
		var table provenance.Table
		if len(tables) > 0 {
			table = tables[0]
			tables = tables[1:]
		}
		h := abi.ReadHeader(calls)
		records, rest := abi.Records(calls[abi.HeaderSize:]).Cut(int(h.Count))
		_, err := o.guest.feed(h, records, table, timeout)
		if f, ok := errors.AsType[*fault](err); ok {
			return fmt.Errorf("the operator failed on records that it had accepted before: %s", f.detailed())
		} else if err != nil {
			return err
		}
		calls = rest
	}
	return nil
}
