// Package keying does for a keyed stage what must be done in one place, in order: it gives records their
// keys and times, and merges the outputs of instances.
package keying

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/internal/watermark"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// defaultRules are for a module that asks for none.
var defaultRules = watermark.Rules{Jump: int64(time.Hour), Skew: int64(time.Minute), Idle: int64(time.Minute)}

// maxAhead keeps wrong dates, even a run of them, from firing every timer and forgetting every key.
const maxAhead = int64(24 * time.Hour)

// Stamper turns a stage's batches, in order, into keyed records.
type Stamper struct {
	fields *fields // nil if the records come with their keys
	err    error   // of the settings
	merged bool
	rules  watermark.Rules
	// tracker is nil if the stage follows the clock.
	tracker *watermark.Tracker
	inputs  inputs
	ordinal uint64
	clock   int64
	// passed is the event time that the stage has been told, and lateness how far that stays behind the tracker's.
	passed, lateness int64

	logs      []sandbox.Log
	toldAhead bool
}

// NewStamper starts from nothing. merged says that the application's inputs are merged by time.
func NewStamper(k *deployment.Keyed, merged bool) *Stamper {
	s := &Stamper{rules: defaultRules, passed: keyed.Never, merged: merged && !k.Enveloped}
	if r := k.Rules; r != nil {
		s.rules = watermark.Rules{Jump: r.Jump, Skew: r.Skew, Idle: r.Idle, FollowClock: r.FollowClock}
		s.lateness = r.Lateness
	}
	if k.EventTime() {
		s.tracker = watermark.New(s.rules)
	}
	if !k.Enveloped {
		s.fields, s.err = newFields(k)
	}
	return s
}

// Stamped is a batch as one instance with every slot would take it.
type Stamped struct {
	Records abi.Records
	Header  keyed.Header
	// Rejected are the records that have no key or no time.
	Rejected []sandbox.Rejected
	Logs     []sandbox.Log
}

// Stamp takes the next batch, and adds its keyed records to dst.
func (s *Stamper) Stamp(h abi.Header, records abi.Records, table provenance.Table, dst abi.Records) Stamped {
	elapsed := s.tick(h.Clock)
	s.inputs.read(table)
	if s.tracker != nil {
		listed := s.inputs.list
		if s.merged {
			listed = nil
		}
		s.tracker.Begin(listed, s.clock, h.Flags&abi.Finite != 0)
	}
	var rejected []sandbox.Rejected
	for len(records) > 0 {
		origin, record, rest := records.Next()
		records = rest
		s.ordinal++
		start := len(dst)
		var err error
		dst, err = s.envelop(dst, origin, record)
		if err != nil {
			rejected = append(rejected, sandbox.Rejected{Origin: origin, Bytes: bytes.Clone(record), Reason: err.Error(), Ordinal: s.ordinal})
			continue
		}
		s.stamp(keyed.Record(dst[start+abi.RecordOverhead:]), origin, h.Flags)
	}
	header := keyed.Header{Now: s.end(h.Flags), EventTime: s.tracker != nil, Elapsed: elapsed, Slots: keyed.AllSlots}
	if newSecond := s.clock/1e6%1000 < int64(elapsed); newSecond && s.tracker != nil && s.fields == nil && h.Flags&abi.Finite == 0 {
		s.noteTime()
	}
	return Stamped{Records: dst, Header: header, Rejected: rejected, Logs: s.takeLogs()}
}

// tick advances the clock, and returns by how many milliseconds.
func (s *Stamper) tick(clock int64) uint32 {
	was := s.clock
	s.clock = max(was, clock)
	if was == 0 {
		return 0
	}
	return uint32(min(s.clock/1e6-was/1e6, math.MaxUint32))
}

// now returns the stage's event time.
func (s *Stamper) now() int64 {
	if t := s.tracker.Time(); t > keyed.Never+s.lateness {
		s.passed = max(s.passed, t-s.lateness)
	}
	return s.passed
}

var errNoEnvelope = errors.New("the stage before did not give it a key")

func (s *Stamper) envelop(dst abi.Records, origin uint32, record []byte) (abi.Records, error) {
	switch {
	case s.err != nil:
		return dst, s.err
	case s.fields == nil && !keyed.Record(record).Valid():
		return dst, errNoEnvelope
	case s.fields == nil:
		return dst.Append(origin, record), nil
	}
	key, at, err := s.fields.read(record, s.inputs.at(origin).Flags&abi.CSV != 0)
	if err != nil {
		return dst, err
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(origin)<<32|uint64(keyed.RecordHead+len(key)+len(record)))
	return keyed.AppendRecord(dst, at, key, nil, record), nil
}

// stamp gives a built-in's record the time before it, by which that judges whether it is late. A user's gets the
// time after it, so that a timer which the record shows to have passed fires before the record can put it off.
func (s *Stamper) stamp(r keyed.Record, origin uint32, flags abi.Flags) {
	at := r.Time()
	switch {
	case s.tracker == nil:
		if at == keyed.Never {
			r.SetTime(s.clock)
		}
		r.Stamp(s.clock, s.ordinal, false)
	case s.fields == nil:
		r.Stamp(s.now(), s.ordinal, false)
		s.observe(at, origin, flags)
	case at-maxAhead > s.clock:
		s.tellAhead(at)
		r.Stamp(s.now(), s.ordinal, false)
	default:
		s.observe(at, origin, flags)
		// Only among several live inputs may a key's earlier records be still to come.
		alone := s.merged || len(s.inputs.list) <= 1 || flags&abi.Finite != 0
		r.Stamp(s.now(), s.ordinal, alone && s.lateness == 0 && at > s.now())
	}
}

func (s *Stamper) observe(at int64, origin uint32, flags abi.Flags) {
	// The rows that a stop has flushed out of an earlier stage are partial, so they complete nothing here.
	if at == keyed.Never || flags&abi.Stopped != 0 && origin == abi.NoOrigin {
		return
	}
	input := -1
	if !s.merged {
		input = int(int32(s.inputs.at(origin).Input))
	}
	s.tracker.Observe(input, at)
}

// end returns the stage's time after a batch.
func (s *Stamper) end(flags abi.Flags) int64 {
	switch {
	case s.tracker == nil:
		return s.clock
	case flags&abi.Stopped != 0: // An input that a stop ends has not passed anything.
		return s.now()
	}
	s.tracker.End()
	if flags&abi.EndOfInput != 0 && s.fields != nil {
		s.tracker.Hurry()
	}
	return s.now()
}

// noteTime tells the ingress what a built-in's windows wait for, in the form that package flow reads.
func (s *Stamper) noteTime() {
	text := fmt.Sprintf("event time: %d %d %d %d", s.tracker.Time(), s.tracker.Latest(), s.lateness, s.tracker.Slowest())
	s.logs = append(s.logs, sandbox.Log{Level: slog.LevelDebug, Text: text})
}

func (s *Stamper) tellAhead(at int64) {
	if !s.toldAhead {
		s.toldAhead = true
		text := fmt.Sprintf("a record's time is %s, over a day ahead of the clock; such records are processed, but do not advance event time", eventtime.Append(nil, at))
		s.logs = append(s.logs, sandbox.Log{Level: slog.LevelWarn, Text: text})
	}
}

func (s *Stamper) takeLogs() []sandbox.Log {
	logs := s.logs
	s.logs = nil
	if s.fields != nil {
		for _, doubt := range s.fields.takeDoubts() {
			logs = append(logs, sandbox.Log{Level: slog.LevelWarn, Text: doubt})
		}
	}
	return logs
}

// Hurry takes a result's Hurry, for the batches that are stamped after it.
func (s *Stamper) Hurry(to int64) {
	switch {
	case to == 0 || s.tracker == nil:
	case to == keyed.NoTimer:
		s.tracker.Hurry()
	case s.tracker.Latest() == keyed.Never:
		s.passed = max(s.passed, to)
	default:
		s.passed = max(s.passed, min(to, s.tracker.Latest()))
	}
}

// state is what a checkpoint holds of a Stamper.
type state struct {
	Ordinal uint64           `json:"ordinal"`
	Clock   int64            `json:"clock"`
	Passed  int64            `json:"passed"`
	Time    *watermark.State `json:"time,omitempty"`
}

// State returns what Restore needs to go on after the last batch.
func (s *Stamper) State() []byte {
	saved := state{Ordinal: s.ordinal, Clock: s.clock, Passed: s.passed}
	if s.tracker != nil {
		saved.Time = new(s.tracker.State())
	}
	text, _ := json.Marshal(saved) // It has only integers and booleans.
	return text
}

// Restore goes on from a State, which a stamper with other settings may have given.
func (s *Stamper) Restore(text []byte) error {
	var saved state
	if err := json.Unmarshal(text, &saved); err != nil {
		return fmt.Errorf("the stage's saved time is damaged: %w", err)
	}
	s.ordinal = saved.Ordinal
	s.clock = saved.Clock
	s.passed = saved.Passed
	if s.tracker != nil && saved.Time != nil {
		s.tracker = watermark.Restore(s.rules, *saved.Time)
	}
	return nil
}
