package aggregate

import (
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// This file is how running is saved: a key's total, and the arguments of each of its steps.

// loadNames tell apart the ways that one expression is kept. Those of asJSON need none.
var loadNames = [...]string{asPresence: "count", asCondition: "count_if", asNumber: "number", asRank: "rank", asJSON: ""}

// savedArgument is the slot of a cell that a step saves under a name.
type savedArgument struct {
	name    string
	load    load
	slot    int
	measure *measure
	// repeated says that an earlier slot has the same name, and so the same value.
	repeated bool
}

func (q *query) savedArguments() (all []savedArgument) {
	for i := range q.measures {
		m := &q.measures[i]
		for j, load := range functions[m.function].loads {
			name := spellArguments(m.arguments[j])
			if load != asJSON {
				name = loadNames[load] + "(" + name + ")"
			}
			repeated := slices.ContainsFunc(all, func(a savedArgument) bool { return a.name == name })
			all = append(all, savedArgument{name, load, cellSlots + (m.slot+j)*slotWords, m, repeated})
		}
	}
	return all
}

func (t *total) AppendState(dst []byte) []byte {
	dst = envelope.AppendTime(append(dst, `,"time":`...), t.Key.Value.latest)
	return t.all.appendHolding(dst, t.savedBy(t, t.Slot), t.all.Ledger)
}

func (s *step) AppendState(dst []byte) []byte {
	dst = envelope.AppendTime(append(dst, `,"time":`...), s.time)
	if s.number > 0 {
		dst = strconv.AppendUint(append(dst, `,"number":`...), s.number, 10)
	}
	dst = append(dst, `,"has":`...)
	start := len(dst)
	for _, a := range s.all.arguments {
		if a.repeated {
			continue
		}
		dst = kept.AppendLabel(dst, a.name)
		switch v := valueIn(s.cell[a.slot:], s.text); {
		case s.cell[a.slot+slotShape] == 0:
			dst = append(dst, "null"...)
		case a.load <= asCondition:
			dst = append(dst, "true"...)
		default:
			dst = v.AppendJSON(dst)
		}
	}
	if len(dst) == start {
		dst = append(dst, '{')
	}
	dst[start] = '{'
	dst = append(dst, '}')
	if s.record != "" {
		dst = kept.AppendRecord(dst, s.record)
	}
	return dst
}

func (r *running) readSingle(has field.Value) (single, error) {
	s := single{cell: make([]int64, cellSlots+r.slots*slotWords)}
	s.cell[cellTally] = tallyNamed
	for _, a := range r.arguments {
		saved := kept.Member(has, a.name)
		v, ok := rank.Parse(saved)
		switch {
		case saved == nil:
			return s, errNotKept(a.measure, a.name)
		case saved.Kind() == field.Null:
			continue
		case a.load <= asCondition:
			v = rank.Value{}
		case a.load == asJSON:
			v = rank.Value{Form: formJSON, Text: saved}
		case !ok:
			return s, kept.ErrForeign
		}
		shape := int64(oneValue)
		if v.Form >= rank.Long {
			shape = textRef(len(s.text), len(v.Text))
			s.text = append(s.text, v.Text...)
		}
		s.cell[a.slot+slotDigits] = v.Digits
		s.cell[a.slot+slotShape] = shape | int64(v.Form)
	}
	return s, nil
}

func (r *running) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	switch {
	case len(e.Rest()) > 0:
		return r.readPage(e, &r.adopted)
	case e.Ordinal() == 0:
		return r.readTotal(e)
	}
	at, timed := e.Time("time")
	number, _ := e.Get("number").Int()
	record := e.Record()
	if !timed || (number > 0) == (record != "") {
		return nil, kept.ErrForeign
	}
	s := &step{all: r, time: at, number: uint64(number)}
	if s.single, err = r.readSingle(e.Get("has")); err != nil {
		return nil, err
	}
	return func() kept.Item {
		if record == "" && !r.framed() && r.lags == 0 {
			return nil
		}
		key := r.keys.OpenSaved(e)
		s.Part = key.Part(e.Ordinal())
		if record != "" {
			r.wait(s, record)
			return s
		}
		key.Value.steps = append(key.Value.steps, s)
		key.Value.unsettled = true
		r.watch(key, at)
		return s
	}, nil
}

func (r *running) readTotal(e kept.Entry) (adopt func() kept.Item, err error) {
	at, timed := e.Time("time")
	if !timed {
		return nil, kept.ErrForeign
	}
	t, stale := &total{all: r}, false
	if t.tally, stale, err = r.readTally(e); err != nil {
		return nil, err
	}
	return func() kept.Item {
		t.Part = r.keys.OpenSaved(e).Part(0)
		t.Key.Value.total = t
		r.watch(t.Key, at)
		r.adopted = t.savedBy(t, t.Slot)
		if stale {
			r.Touch(t)
		}
		return t
	}, nil
}

func (r *running) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	r.keys.Keys(slots, func(key *kept.Key[series]) {
		if key.Value.total != nil {
			yield(key.Value.total)
		}
		for _, s := range key.Value.steps {
			yield(s)
		}
		key.Value.waiting.Each(func(s *step) { yield(s) })
	})
}

func (r *running) Drop(slot uint8) {
	r.keys.Drop(slot)
	r.Bytes[slot] = 0
}
