package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Input is one batch.
type Input struct {
	// Header's Count and EndOfBatch are set by Process.
	Header  abi.Header
	Records abi.Records
	Table   provenance.Table
	// Keyed is for a keyed module, each of whose records is a keyed.Record. Its TTL is set by Process.
	Keyed keyed.Header
	// Proven says that the stage has succeeded on some record, on any host,
	// so that a run of faults is more likely the records' doing.
	Proven bool
	// Yield, if set, is called about every 2 ms of work with the CPU used since
	// the last Yield of this batch. It may block; that time is not counted.
	Yield func(cpu time.Duration)
}

// Result is what an operator made of a batch.
type Result struct {
	// Records is dst with the outputs added. Each origin is NoOrigin or lies
	// between the least and the greatest origin of the input.
	Records abi.Records
	// Buffer is set if they were too large for memory. They are then read-only, and last until it is released.
	Buffer *buffer.Buffer
	// Count is the number of outputs, apart from marks.
	Count int
	// Header is the input's, with the guest's changes to Sampled, WholeWindows,
	// Weight and Late.
	Header   abi.Header
	Rejected []Rejected // in input order
	Logs     []Log      // those of starting come with the first batch
	// Hurry is the latest time that a keyed guest asked for, or 0.
	Hurry int64
	// CPU is all that Process used, what it gave to Yield included.
	CPU time.Duration
}

// Recycle ends the use of the records, and returns their memory as the dst of another batch.
func (r Result) Recycle() abi.Records {
	if r.Buffer != nil {
		r.Buffer.Release()
		return nil
	}
	return r.Records[:0]
}

// Rejected is a record that was set aside.
type Rejected struct {
	Origin uint32
	Bytes  []byte
	Reason string
	// Fault is set if the guest trapped, hung or passed a limit, rather than refusing the record.
	Fault bool
	Stack string
	// Ordinal is that of a keyed.Record, of which Bytes has only the data.
	Ordinal uint64
}

// Process runs the operator on a batch and appends its outputs to dst. A record
// that causes a fault is set aside, and the rest go on as if it were absent.
//
// An error means that ctx ended, or that the operator fails on everything or in
// a hook. Only Logs and CPU are then set, and a stateful operator is beyond use.
func (o *Operator) Process(ctx context.Context, in Input, dst abi.Records) (Result, error) {
	if o.broken != nil {
		return Result{Records: dst}, o.broken
	}
	if err := ctx.Err(); err != nil {
		return Result{Records: dst}, err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	o.meter.begin(ctx, in.Yield)
	in.Header.Flags |= abi.EndOfBatch
	in.Keyed.TTL = int64(o.options.TTL)
	o.output.beginBatch(in, o.scratch.NewSpill(dst))
	o.output.isKeyed = o.module.Keyed()
	o.table = in.Table
	err := o.processBatch(in)
	result := o.output.result
	if err == nil {
		result.Records, result.Buffer, err = o.output.records.Finish()
	}
	o.output.records.Close()
	if err != nil {
		result = Result{Records: dst}
		o.abandonBatch(err)
	}
	result.Logs, result.CPU = o.console.take(), o.meter.used()
	if o.module.Stateful() {
		o.journal.cost += result.CPU
	}
	// These point to the caller's memory.
	o.output = output{}
	o.meter = meter{}
	o.table = nil
	return result, err
}

func (o *Operator) abandonBatch(err error) {
	o.discardGuest()
	o.journal.reset()
	if o.module.Stateful() {
		o.broken = err
	}
}

func (o *Operator) processBatch(in Input) error {
	total, err := o.survey(in.Records)
	if err != nil {
		return err
	}
	o.output.result.Header.Count = uint32(total)
	all := part{records: in.Records, count: total, last: true}
	if design, found := o.designOf(in); found {
		return o.feedRuns(all, design, in)
	}
	return o.feed(all, in)
}

// feed gives the operator some records of a batch, in as many calls as that takes.
func (o *Operator) feed(rest part, in Input) error {
	if o.module.facts.Command {
		return o.runCommands(part{records: rest.records, count: rest.count}, in.Proven)
	}
	if o.journal.cost > o.replayLimit() {
		if err := o.rebase(false); err != nil {
			return err
		}
	}
	for final := rest.last; ; {
		var next part
		next, rest = rest.cut(o.callRecords)
		if o.module.Keyed() && next.last && next.count > 0 && o.output.given.Flags&abi.EndOfInput != 0 {
			// The end may visit every key, for which a call with no records has more time.
			next.last = false
			rest = part{last: true}
		}
		err := o.attempt(next, o.options.Timeout)
		if f, ok := errors.AsType[*fault](err); ok {
			err = o.isolate(next, f, in.Proven)
		}
		if err != nil || next.last || !final && rest.count == 0 {
			return err
		}
	}
}

// survey counts the records, and notes their origins.
func (o *Operator) survey(records abi.Records) (n int, err error) {
	o.warmth = warm(records)
	if o.module.Keyed() {
		return o.surveyKeyed(records)
	}
	for ; len(records) >= abi.RecordOverhead; n++ {
		length := le.Uint32(records)
		if length > abi.MaxRecord || int(length) > len(records)-abi.RecordOverhead {
			break
		}
		o.output.admit(le.Uint32(records[4:]))
		records = records[abi.RecordOverhead+length:]
	}
	if len(records) > 0 {
		return 0, fmt.Errorf("record %d of the batch is cut short or larger than %s", n+1, size(abi.MaxRecord))
	}
	return n, nil
}

// warm fetches records that another core wrote, many cache lines at a time. Going from record to record would wait for each.
func warm(records abi.Records) (sum byte) {
	const line = 64
	for at := 0; at < min(len(records), 2*maxCall); at += line {
		sum += records[at]
	}
	return sum
}

// part is the records of one call.
type part struct {
	records abi.Records
	count   int
	last    bool // of its batch, so the hooks run
	// until, if set, is a time whose timers fire. It is for a call that is not the last.
	until *int64
}

// cut splits off up to most records that fit in maxCall, and at least one if there is any.
func (p part) cut(most int) (head, rest part) {
	if p.count <= most && len(p.records) <= maxCall {
		return p, part{}
	}
	end := 0
	for ; head.count < min(most, p.count); head.count++ {
		next := end + abi.RecordOverhead + int(le.Uint32(p.records[end:]))
		if next > maxCall && head.count > 0 {
			break
		}
		end = next
	}
	head.records = p.records[:end]
	return head, part{records: p.records[end:], count: p.count - head.count, last: p.last}
}

// attempt makes one call. After a *fault, nothing of it remains but its logs.
func (o *Operator) attempt(p part, timeout time.Duration) error {
	if o.meter.due() { // many short calls may each end before their fuel does
		if _, err := o.meter.check(); err != nil {
			return err
		}
	}
	if err := o.revive(); err != nil {
		return err
	}
	h := o.output.given
	h.Count, h.Cursor, h.Late = uint32(p.count), 0, 0
	if !p.last {
		h.Flags &^= abi.EndOfBatch | abi.EndOfInput
	}
	head := o.head[:o.module.headSize()]
	h.Put(head)
	if o.module.Keyed() {
		o.keyedHeader(p).Put(head[abi.HeaderSize:])
	}
	o.before = attemptStart{o.console.mark(), o.Memory()}
	left, err := o.guest.feed(head, p.records, o.table, o.keyedTimeout(p, timeout))
	if err == nil {
		err = o.output.commit(p.records, left)
	}
	if err != nil {
		o.discardGuest()
		return err
	}
	if p.count > 0 {
		o.noteSuccess()
	}
	if p.last && !o.module.Stateful() {
		o.journal.reset()
		return nil
	}
	return o.remember(call{head: head, records: p.records, table: o.table})
}

func (o *Operator) noteSuccess() {
	o.succeeded = true
	o.strikes = 0
	o.faults = 0
}

// attemptStart is how things stood before the latest call.
type attemptStart struct {
	said   consoleMark
	memory int64
}
