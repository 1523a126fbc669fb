package sandbox

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/sdk/abi"
)

// output checks and gathers what a guest produces for one batch. A call's share
// becomes part of the result only when the call succeeds.
type output struct {
	result Result
	given  abi.Header
	start  int // the length of dst before this batch
	// The least and greatest origin in the batch, NoOrigin apart.
	firstOrigin, lastOrigin uint32
	reasons                 int // bytes

	// Of the current call:
	open    bool // whether it may emit and reject
	muted   bool // it is a replay, whose outputs were kept the first time
	inputs  uint32
	records abi.Records // result.Records and what this call has added
	count   int
	rejects map[uint32]string
}

func (o *output) beginBatch(in Input, dst abi.Records) {
	*o = output{result: Result{Records: dst, Header: in.Header}, given: in.Header, start: len(dst), firstOrigin: abi.NoOrigin}
	o.result.Header.Late, o.result.Header.Cursor = 0, 0
}

// admit notes an origin that outputs may name.
func (o *output) admit(origin uint32) {
	if origin != abi.NoOrigin {
		o.firstOrigin, o.lastOrigin = min(o.firstOrigin, origin), max(o.lastOrigin, origin)
	}
}

func (o *output) beginCall(inputs uint32) {
	o.open, o.inputs, o.records, o.count = true, inputs, o.result.Records, 0
	clear(o.rejects)
}

func (o *output) emit(run abi.Records) {
	if o.muted || len(run) == 0 {
		return
	}
	if !o.open {
		panic(faultf("emit was called outside %s", exportProcess))
	}
	o.reserve(len(run))
	from := len(o.records)
	o.records = append(o.records, run...)
	for rest := o.records[from:]; len(rest) > 0; o.count++ {
		rest = rest[o.checkRecord(rest):]
	}
}

// checkRecord returns the encoded size of the first record of run, and makes its origin safe to use.
func (o *output) checkRecord(run []byte) int {
	if len(run) < abi.RecordOverhead {
		panic(faultf("emit was given bytes that end inside a record"))
	}
	length, origin := le.Uint32(run), le.Uint32(run[4:])
	if length > abi.MaxRecord {
		panic(faultf("emitted a record of %d bytes, over the limit of %s", length, size(abi.MaxRecord)))
	}
	if int(length) > len(run)-abi.RecordOverhead {
		panic(faultf("emit was given bytes that end inside a record"))
	}
	if origin < o.firstOrigin || origin > o.lastOrigin {
		le.PutUint32(run[4:], abi.NoOrigin)
	}
	return abi.RecordOverhead + int(length)
}

// reserve makes room for n more bytes, if the limits allow them.
func (o *output) reserve(n int) {
	need := len(o.records) + n
	if o.inputs > 0 && need-len(o.result.Records) > maxRecordOutput {
		panic(&fault{cause: flooded, reason: "emitted over " + size(maxRecordOutput) + " for one record"})
	}
	if need-o.start > MaxOutput {
		panic(interruption{fmt.Errorf("the operator emitted over %s for one batch", size(MaxOutput))})
	}
	if need > cap(o.records) { // doubling leaves less garbage than append would
		o.records = append(make(abi.Records, 0, max(need, min(2*cap(o.records), o.start+MaxOutput))), o.records...)
	}
}

func (o *output) reject(index uint32, reason []byte) {
	if o.muted {
		return
	}
	if !o.open || index >= o.inputs {
		panic(faultf("reject was given index %d, which is not a record of this call", index))
	}
	if _, again := o.rejects[index]; again {
		return
	}
	if o.rejects == nil {
		o.rejects = map[uint32]string{}
	}
	limit := maxText
	if o.reasons > maxReasons {
		limit = shortText
	}
	o.reasons += min(len(reason), limit)
	o.rejects[index] = clip(reason, limit)
}

// commit adds a successful call to the result. left is the header as the guest left it.
func (o *output) commit(inputs abi.Records, left abi.Header) error {
	if err := o.mergeHeader(left); err != nil {
		return err
	}
	o.result.Records = o.records
	o.result.Count += o.count
	if len(o.rejects) == 0 {
		return nil
	}
	next := uint32(0)
	for _, index := range slices.Sorted(maps.Keys(o.rejects)) {
		_, inputs = inputs.Cut(int(index - next))
		next = index
		o.setAside(inputs, Rejected{Reason: o.rejects[index]})
	}
	return nil
}

// mergeHeader keeps the changes that a guest may make, whichever call made them.
func (o *output) mergeHeader(left abi.Header) error {
	h := &o.result.Header
	if math.Float64bits(left.Weight) != math.Float64bits(o.given.Weight) {
		if !(left.Weight > 0) || math.IsInf(left.Weight, 0) {
			return faultf("set the batch's weight to %v, which is not a positive number", left.Weight)
		}
		h.Weight = left.Weight
	}
	changed := (left.Flags ^ o.given.Flags) & (abi.Sampled | abi.WholeWindows)
	h.Flags = h.Flags&^changed | left.Flags&changed
	h.Late += min(left.Late, math.MaxUint32-h.Late)
	return nil
}

// setAside rejects the first of records.
func (o *output) setAside(records abi.Records, why Rejected) {
	origin, record, _ := records.Next()
	why.Origin, why.Bytes = origin, bytes.Clone(record)
	o.result.Rejected = append(o.result.Rejected, why)
}
