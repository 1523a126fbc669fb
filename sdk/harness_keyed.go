//go:build !wasm

package sdk

import (
	"errors"
	"math"
	"strconv"
	"sync"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// starting is held while a Harness starts, since UseEventTime does not say who calls it.
var starting struct {
	sync.Mutex
	rules *TimeRules
}

func hostUseEventTime(rules *TimeRules) { starting.rules = rules }

// stamp gives a batch's records their keys and times. Event time is the latest time so far.
func (h *Harness) stamp(b Batch) (*keyed.Header, abi.Records, error) {
	h.eventTime = h.eventTime || b.Times != nil
	if !h.eventTime {
		h.now = max(h.now, b.Clock)
	}
	var records abi.Records
	for i, data := range b.Records {
		key, at := field.Value("null"), h.now
		if i < len(b.Keys) {
			key = field.Parse([]byte(b.Keys[i]))
		}
		if key.Kind() == field.Missing {
			return nil, nil, errors.New("the key " + b.Keys[i] + " is not JSON; write " + strconv.Quote(b.Keys[i]))
		}
		if i < len(b.Times) {
			at = b.Times[i]
		}
		h.now = max(h.now, at)
		h.ordinal++
		record := keyed.Record(keyed.AppendRecord(nil, at, keyed.AppendCanonical(nil, key), nil, bytesOf(data)))
		record.Stamp(h.now, h.ordinal, false)
		records = records.Append(uint32(i), record)
	}
	return &keyed.Header{Now: h.now, TTL: h.TTL, EventTime: h.eventTime, Slots: keyed.AllSlots}, records, nil
}

// Keyed is Process for records that are each a [keyed.Record] already, in place of b's. It also returns the outputs with their marks.
func (h *Harness) Keyed(b Batch, header *keyed.Header, records abi.Records) (Result, abi.Records, error) {
	b.Records = nil
	for _, record := range records.All() {
		b.Records = append(b.Records, string(keyed.Record(record).Data()))
	}
	h.instance.out.keyed = header
	result, err := h.process(b, append(abi.Records(nil), records...))
	return result, h.recorder.emitted, err
}

// Changes returns a keyed operator's entries of a slot that have changed since they were last returned or loaded.
func (h *Harness) Changes(slot uint8) (abi.Records, error) {
	h.recorder = recorder{}
	err := h.instance.perform(&keyed.Task{Action: keyed.Changes, Slot: uint32(slot), Limit: math.MaxInt32}, nil)
	return h.recorder.emitted, err
}

// Load gives a keyed operator what Changes returned, perhaps for an earlier version of it.
func (h *Harness) Load(entries abi.Records) error {
	entries = append(abi.Records(nil), entries...)
	defer clear(entries)
	return h.instance.perform(&keyed.Task{Action: keyed.Load, TTL: h.TTL}, entries)
}

// Drop makes a keyed operator forget a slot.
func (h *Harness) Drop(slot uint8) { h.instance.operator.Keys.Drop(slot) }
