package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// This file has what a keyed module's batches need. Its saved state is in state.go.

const (
	maxHead = abi.HeaderSize + keyed.HeaderSize
	// MaxKeyedRecord is the size of the largest keyed.Record.
	MaxKeyedRecord = keyed.RecordHead + keyed.MaxKey + abi.MaxRecord
)

// headSize is the size of what precedes the records of a call.
func (m *Module) headSize() int {
	if m.Keyed() {
		return maxHead
	}
	return abi.HeaderSize
}

// surveyKeyed is survey for keyed records.
func (o *Operator) surveyKeyed(records abi.Records) (n int, err error) {
	for ; len(records) >= abi.RecordOverhead; n++ {
		length := int(le.Uint32(records))
		if length > min(MaxKeyedRecord, len(records)-abi.RecordOverhead) || !keyed.Record(records[abi.RecordOverhead:][:length]).Valid() {
			break
		}
		o.output.admit(le.Uint32(records[4:]))
		records = records[abi.RecordOverhead+length:]
	}
	if len(records) > 0 {
		return 0, fmt.Errorf("record %d of the batch is cut short or has no key", n+1)
	}
	return n, nil
}

func (o *Operator) keyedHeader(p part) keyed.Header {
	h := o.output.keyed
	h.Hurry = 0
	if p.until != nil {
		h.Now = *p.until
	} else if !p.last {
		h.Now = keyed.Never
	}
	return h
}

// keyedTimeout allows a keyed module's call with no records a timeout for each 16 MiB of memory, since every key's timer may be due.
func (o *Operator) keyedTimeout(p part, timeout time.Duration) time.Duration {
	if p.count > 0 || !o.module.Keyed() {
		return timeout
	}
	times := 1 + o.Memory()>>24
	return time.Duration(min(int64(timeout), math.MaxInt64/times) * times)
}

// attemptTimers fires the timers that come before a keyed record, so that it is not blamed for them.
func (o *Operator) attemptTimers(record abi.Records) error {
	if !o.module.Keyed() {
		return nil
	}
	_, content, _ := record.Next()
	err := o.attempt(part{until: new(keyed.Record(content).Now())}, o.options.Timeout)
	switch f, ok := errors.AsType[*fault](err); {
	case !ok:
		return err
	case f.cause == outOfMemory:
		return o.errOutgrown()
	default:
		return fmt.Errorf("the operator failed in a timer: %s", f.detailed())
	}
}

// AddHurry keeps the later of r's Hurry and another.
func (r *Result) AddHurry(hurry int64) {
	if hurry != 0 && (r.Hurry == 0 || hurry > r.Hurry) {
		r.Hurry = hurry
	}
}

// TimeRules is what a guest gives to use_event_time.
type TimeRules struct {
	Jump, Skew, Idle, Lateness int64
	FollowClock                bool
}

func useEventTime(g *guest, a arguments) {
	if g.fed {
		panic(faultf("use_event_time was called during a batch; call it while taking the config"))
	}
	rules := new(TimeRules)
	_, _ = binary.Decode(g.bytes(a.u32(0), uint32(binary.Size(rules))), le, rules) // The size is fixed.
	if min(rules.Jump, rules.Skew, rules.Idle, rules.Lateness) < 0 {
		panic(faultf("use_event_time was given a negative duration"))
	}
	g.timeRules = rules
}

// TimeRules returns how a keyed operator has asked for event time to advance, or nil. It is known only if it started with no snapshot.
func (o *Operator) TimeRules() *TimeRules { return o.timeRules }
