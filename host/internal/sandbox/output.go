package sandbox

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// output checks and gathers what a guest produces for one batch. A call's share
// becomes part of the result only when the call succeeds.
type output struct {
	result Result
	given  abi.Header
	// keyed is as given with the batch, if the module isKeyed.
	keyed   keyed.Header
	isKeyed bool
	// saving takes what weir_state emits.
	saving *saving
	// records starts with the kept bytes of successful calls.
	records scratch.Spill
	kept    int
	// The least and greatest origin in the batch, NoOrigin apart.
	firstOrigin, lastOrigin uint32
	// standIn is the origin of an output that has none of those.
	standIn uint32
	// reason is the latest, whose memory the next shares if it is the same.
	reason string

	// Of the current call:
	open    bool // whether it may emit and reject
	muted   bool // it is a replay, whose outputs were kept the first time
	inputs  uint32
	count   int
	rejects map[uint32]string
}

func (o *output) beginBatch(in Input, dst scratch.Spill) {
	*o = output{result: Result{Header: in.Header}, given: in.Header, keyed: in.Keyed, records: dst, kept: dst.Size(), firstOrigin: abi.NoOrigin}
	o.standIn = abi.NoOrigin
	o.result.Header.Late, o.result.Header.Cursor = 0, 0
}

// admit notes an origin that outputs may name.
func (o *output) admit(origin uint32) {
	if origin != abi.NoOrigin {
		o.firstOrigin, o.lastOrigin = min(o.firstOrigin, origin), max(o.lastOrigin, origin)
	}
}

func (o *output) beginCall(inputs uint32) {
	o.open = true
	o.inputs = inputs
	o.count = 0
	o.records.Rewind(o.kept)
	clear(o.rejects)
}

func (o *output) emit(run abi.Records) {
	if o.muted || len(run) == 0 {
		return
	}
	if o.saving != nil {
		o.saving.add(run)
		return
	}
	if !o.open {
		panic(faultf("emit was called outside %s", exportProcess))
	}
	if o.inputs > 0 && o.records.Size()+len(run)-o.kept > maxRecordOutput {
		panic(&fault{cause: flooded, reason: "emitted over " + size(maxRecordOutput) + " for one record"})
	}
	rest, err := o.records.Extend(len(run))
	if err != nil {
		panic(interruption{err})
	}
	copy(rest, run)
	for ; len(rest) > 0; o.count++ {
		rest = rest[o.checkRecord(rest):]
	}
}

// addAll adds a command's outputs to the result: all of them, or none.
func (o *output) addAll(origin uint32, records iter.Seq[[]byte]) error {
	count := 0
	for record := range records {
		if len(record) > abi.MaxRecord {
			o.records.Rewind(o.kept)
			return &fault{cause: flooded, reason: fmt.Sprintf("wrote a record of %d bytes, over the limit of %s", len(record), size(abi.MaxRecord))}
		}
		room, err := o.records.Extend(abi.RecordOverhead + len(record))
		if err != nil {
			return err
		}
		le.PutUint32(room, uint32(len(record)))
		le.PutUint32(room[4:], origin)
		copy(room[abi.RecordOverhead:], record)
		count++
	}
	o.kept = o.records.Size()
	o.result.Count += count
	return nil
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
	if origin == keyed.MarkOrigin && o.keyed.Split && length >= keyed.MarkHead {
		o.count--
	} else if origin < o.firstOrigin || origin > o.lastOrigin {
		le.PutUint32(run[4:], o.standIn)
	}
	return abi.RecordOverhead + int(length)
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
	if text := clip(reason, maxText); text != o.reason {
		o.reason = text
	}
	o.rejects[index] = o.reason
}

// commit adds a successful call to the result. left is its head as the guest left it.
func (o *output) commit(inputs abi.Records, left []byte) error {
	if err := o.mergeHeader(abi.ReadHeader(left)); err != nil {
		return err
	}
	if o.isKeyed {
		o.result.AddHurry(keyed.ReadHeader(left[abi.HeaderSize:]).Hurry)
	}
	o.kept = o.records.Size()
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
	if o.isKeyed {
		why.Ordinal = keyed.Record(record).Ordinal()
		record = keyed.Record(record).Data()
	}
	why.Origin, why.Bytes = origin, bytes.Clone(record)
	o.result.Rejected = append(o.result.Rejected, why)
}
