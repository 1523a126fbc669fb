package aggregate

import (
	"math"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/sdk/keyed"
)

// sessions is the second stage of an aggregate with a gap.
type sessions struct {
	*kept.Stage
	*query
	keys         kept.Table[visits]
	partialLabel int
	single       single
	touching     []*session
	adopted      holding
}

// visits has a key's sessions by their starts. No two overlap.
type visits struct{ kept.Timeline[*session] }

// session is named after the record that opened it.
type session struct {
	kept.Part[visits]
	tally
	all        *sessions
	written    string // its key
	start, end int64
	// closed says that it has been emitted. It is remembered for another gap, to tell the records that it has missed.
	closed bool
}

func newSessions(q *query) *sessions {
	a := &sessions{query: q, partialLabel: newPrinter(q).partialLabel}
	a.Stage = kept.NewStage(a, q.timing, q.settings...)
	a.Check = a.RefuseSamples("a sample cannot tell a gap from records that were shed")
	a.EndBatch = a.endBatch
	a.EndInput = a.FireAll
	return a
}

func (s *session) states() holding { return s.savedBy(s, s.Slot) }

func (a *sessions) Record(r keyed.Record, at int64, extra []byte) {
	a.touching = a.touching[:0]
	if key := a.keys.Find(r.Slot(), r.Key()); key != nil {
		for s, found := key.Value.Last(at + a.gap - 1); found && s.end > at; s, found = key.Value.Last(s.start - 1) {
			a.touching = append(a.touching, s)
			if s.start <= at {
				break
			}
		}
	}
	if end, late := a.missed(at, r.Now()); late {
		a.Late("its session ended at "+envelope.FormatTime(end)+" and has closed", end)
		return
	}
	a.single.unpack(extra, a.cellWidth(a.Out))
	var s *session
	if len(a.touching) == 0 {
		written := string(a.keyIn(a.single.cell, a.single.text))
		s = &session{Part: a.keys.Open(r.Slot(), r.Key()).Part(r.Ordinal()), tally: a.newTally(), written: written, start: at, end: at + a.gap}
		a.hold(s)
	} else {
		s = a.unite(at)
	}
	a.addSingle(s.states(), a.measures, &a.single, r.Ordinal())
	a.Touch(s)
}

// missed reports whether a record belongs to a session that has closed, or would make one that has.
func (a *sessions) missed(at, now int64) (end int64, late bool) {
	within := false
	for _, s := range a.touching {
		if s.closed {
			return s.end, true
		}
		within = within || s.start <= at
	}
	return at + a.gap, !within && at+a.gap <= now
}

func (a *sessions) hold(s *session) {
	s.all = a
	s.Key.Value.Add(s.start, s)
	a.SetTimer(s.end, s)
}

// unite makes one session of those that a record touches. The largest takes in the others.
func (a *sessions) unite(at int64) *session {
	s := a.touching[0]
	for _, other := range a.touching[1:] {
		if other.holding().records() > s.holding().records() {
			s = other
		}
	}
	start := min(at, s.start)
	s.end = max(s.end, at+a.gap)
	for _, other := range a.touching {
		if other == s {
			continue
		}
		if other.Ordinal < s.Ordinal {
			s.written = other.written
		}
		start = min(start, other.start)
		s.end = max(s.end, other.end)
		a.combine(s.states(), other.states(), a.measures)
		a.forget(other)
	}
	if start != s.start {
		s.Key.Value.Remove(s.start, s)
		s.start = start
		s.Key.Value.Add(s.start, s)
	}
	return s
}

func (a *sessions) forget(s *session) {
	a.discard(s.states(), a.Ledger)
	a.Remove(s)
	s.Key.Value.Remove(s.start, s)
	if s.Key.Value.Empty() {
		a.keys.Delete(s.Key)
	}
}

func (a *sessions) Fire(due int64, item kept.Timed) {
	s := item.(*session)
	if due < s.end { // it has grown since
		a.SetTimer(s.end, s)
		return
	}
	if !s.closed {
		a.emit(s, a.Ending && a.Out.Stopped())
	}
	forgotten := kept.After(s.end, a.gap)
	if due >= forgotten || a.Ending || a.timing.Time == "" {
		a.forget(s)
		return
	}
	a.discard(s.states(), a.Ledger)
	s.tally = tally{}
	s.closed = true
	a.Touch(s)
	a.SetTimer(forgotten, s)
}

func (a *sessions) emit(s *session, partial bool) {
	out := a.appendKeyFields(a.Open(), []byte(s.written))
	for i := range a.values {
		out = a.appendResult(a.labels.Append(out, len(a.by)+i), s.states(), &a.values[i])
	}
	out = a.appendBounds(out, s.start, s.end)
	if partial && a.partialLabel != 0 {
		out = append(a.labels.Append(out, a.partialLabel), "true"...)
	}
	a.Emit(append(out, '}'))
}

// AppendOrder puts the sessions that end at one time in the order of their keys.
func (s *session) AppendOrder(dst []byte) []byte {
	return appendSortKey(dst, []byte(s.written), len(s.all.by))
}

// early is an open session as emit gives it. Those follow all that close by then, in the order that they would.
type early struct{ *session }

func (e early) AppendOrder(dst []byte) []byte {
	return e.session.AppendOrder(kept.AppendOrdinal(append(dst, math.MaxUint8), uint64(e.end)+1<<63))
}

func (a *sessions) endBatch() {
	if !a.emitsEarly(a.Out) {
		return
	}
	var open []early
	var sorter keys.Sorter
	a.Each(&keyed.AllSlots, func(item kept.Item) {
		if e := (early{item.(*session)}); !e.closed {
			sorter.Add(uint32(len(open)), e.AppendOrder(sorter.Text))
			open = append(open, e)
		}
	})
	sorter.Sort()
	for i := range open {
		e := open[sorter.Item(i)]
		a.Because(a.Out.Keyed().Now, e)
		a.emit(e.session, true)
	}
}

func (s *session) AppendState(dst []byte) []byte {
	a, written := s.all, []byte(s.written)
	dst = a.appendSpelling(dst, written, string(a.appendKeyJSON(nil, written)) == s.Key.Text)
	dst = envelope.AppendTime(append(dst, `,"window_start":`...), s.start)
	dst = envelope.AppendTime(append(dst, `,"window_end":`...), s.end)
	if s.closed {
		return append(dst, `,"closed":true`...)
	}
	return a.appendHolding(dst, s.states(), a.Ledger)
}

func (a *sessions) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	if len(e.Rest()) > 0 {
		return a.readPage(e, &a.adopted)
	}
	start, started := e.Time("window_start")
	end, ended := e.Time("window_end")
	if !started || !ended {
		return nil, kept.ErrForeign
	}
	s, stale := &session{written: string(a.savedKey(e)), start: start, end: end, closed: e.Get("closed") != nil}, false
	if !s.closed {
		if s.tally, stale, err = a.readTally(e); err != nil {
			return nil, err
		}
	}
	return func() kept.Item {
		s.Part = a.keys.OpenSaved(e).Part(e.Ordinal())
		a.adopted = s.states()
		a.hold(s)
		if stale {
			a.Touch(s)
		}
		return s
	}, nil
}

func (a *sessions) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	a.keys.Keys(slots, func(key *kept.Key[visits]) { key.Value.Each(func(s *session) { yield(s) }) })
}

func (a *sessions) Drop(slot uint8) { a.keys.Drop(slot) }
