package sandbox

import (
	"errors"
	"fmt"

	"github.com/weir/weir/sdk/abi"
)

// isolate repeats a call that ended in first, one record a call and then the
// hooks alone, and sets aside each record that fails by itself. A call costs
// far less than the new guest and the timeout that each step of a bisection would.
func (o *Operator) isolate(p part, first *fault, proven bool) error {
	o.console.rewind(o.before.said)
	guilty := 0
	for i, rest := 1, p.records; i <= p.count; i++ {
		var record abi.Records
		record, rest = rest.Cut(1)
		if err := o.attemptTimers(record); err != nil {
			return err
		}
		// The last record's time may have run into that of the hooks.
		blamed := first.cause == hung && first.cursor == uint32(i) && (i < p.count || !p.last)
		err := o.attemptAlone(record, blamed)
		if f, ok := errors.AsType[*fault](err); ok {
			guilty++
			o.output.setAside(record, Rejected{Reason: f.reason, Fault: true, Stack: f.stack})
			err = o.strike(f, proven)
		}
		if err != nil {
			return err
		}
	}
	if guilty == 0 && first.cause != trapped && p.count > 1 {
		// The records were too much only together, as for a slow guest with no cursor.
		o.callRecords = max(1, p.count/4)
	}
	if !p.last {
		return nil
	}
	return o.attemptHooks()
}

// attemptAlone calls the guest on one record. One that the cursor has blamed
// for a whole timeout need only show that it is slow.
func (o *Operator) attemptAlone(record abi.Records, blamed bool) error {
	timeout := o.options.Timeout
	if blamed {
		timeout /= confirmShare
	}
	err := o.attempt(part{records: record, count: 1}, timeout)
	if f, ok := errors.AsType[*fault](err); ok && f.cause == hung {
		f.reason = hang(o.options.Timeout).reason
	}
	return err
}

func (o *Operator) attemptHooks() error {
	err := o.attempt(part{last: true}, o.options.Timeout)
	f, ok := errors.AsType[*fault](err)
	if !ok {
		return err
	}
	if f.cause == outOfMemory && o.module.Stateful() {
		return o.errOutgrown()
	}
	end := "a batch"
	if o.module.Keyed() {
		end += ", or in a timer"
	}
	if o.output.given.Flags&abi.EndOfInput != 0 {
		end = "the input"
	}
	return fmt.Errorf("the operator failed at the end of %s: %s", end, f.detailed())
}

func (o *Operator) errOutgrown() error {
	return fmt.Errorf("the operator's state has outgrown its memory limit of %s; raise the stage's `memory`", size(o.options.Memory))
}

// strike counts a record's fault, and returns an error once the operator is the likelier cause.
func (o *Operator) strike(f *fault, proven bool) error {
	o.faults++
	o.strikes += f.strikes()
	if f.cause == outOfMemory && o.module.Stateful() && o.before.memory > o.options.Memory/4*3 {
		o.outgrown++
	}
	switch {
	case o.outgrown >= maxOutgrown, o.outgrown > 0 && o.module.Keyed():
		return o.errOutgrown()
	case o.strikes >= maxProvenStrikes:
		return fmt.Errorf("the operator failed on %d records in a row; the last: %s", o.faults, f.detailed())
	case o.strikes >= maxStrikes && !proven && !o.succeeded:
		return fmt.Errorf("the operator failed on each of its first %d records; the last: %s", o.faults, f.detailed())
	}
	return nil
}
