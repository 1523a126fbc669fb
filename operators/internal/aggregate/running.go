package aggregate

import (
	"bytes"
	"slices"
	"time"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

const (
	maxRows   = 100_000_000
	jsonSpace = " \t\r\n"
)

// running is the second stage of the built-in of that name.
type running struct {
	*kept.Stage
	*query
	keys kept.Table[series]
	// A frame is a key's latest rows records, or those of the last over. With neither it is all so far.
	rows int
	over int64
	// lags is the furthest that a lag looks back.
	lags int
	// combined are the measures that a frame works out by combining blocks. It counts or sorts the values of the others.
	combined  []measure
	arguments []savedArgument

	single  single
	sum     tally
	pieces  []piece
	results []byte
	ends    []int // of each value in results
	adopted holding
}

func parseRunning(text []byte) (*config.Config, *running) {
	c := config.Parse(text, append([]string{"by", "values", "rows", "over"}, envelope.TimeKeys...)...)
	q := newQuery(c)
	q.running = true
	q.parseValues(c)
	r := &running{query: q, rows: c.Int("rows", 1, maxRows), over: c.Span("over")}
	switch {
	case c.Has("over") && c.Has("rows"):
		c.Fail("over", `cannot be used with "rows"`)
	case c.Has("time") && !c.Has("over"): // it only puts the records in order
		q.timing = envelope.ParseTiming(c, "time", int64(time.Minute))
	case c.Has("over"):
		q.timing = envelope.ParseTiming(c, "over", r.over)
	default:
		q.timing = envelope.ParseTiming(c, "time", 0)
	}
	return c, r
}

// RunningKeys is the setup of running's first stage.
func RunningKeys(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c, r := parseRunning(text)
	return newPartial(c, r.query, scope)
}

// Running is the setup of its second.
func Running(text []byte) (sdk.Operator, error) {
	c, r := parseRunning(text)
	frame := kept.Setting{Name: "frame", Value: "all so far"}
	if r.framed() {
		frame.Value = "latest records"
	}
	r.Stage = kept.NewStage(r, r.timing, append(r.settings, frame)...)
	r.EndInput = r.flush
	r.sum = r.newTally()
	r.arguments = r.savedArguments()
	r.combined = slices.DeleteFunc(slices.Clone(r.measures), func(m measure) bool { return m.function >= quantileOf })
	for _, v := range r.values {
		r.lags = max(r.lags, v.lag)
		if v.lag > 0 || r.rows > 0 || v.function < minOf || v.function > argMaxOf {
			r.Check = r.RefuseSamples("values." + v.name + " would be that of a sample, with nothing to say so")
		}
	}
	return r.Operator(), c.Err()
}

func (r *running) framed() bool { return r.rows > 0 || r.over > 0 }

func (r *running) Record(record keyed.Record, at int64, extra []byte) {
	if at < record.Now() {
		r.Late("records after its time, "+envelope.FormatTime(at)+", have been passed on", at+1)
		return
	}
	key := r.keys.Open(record.Slot(), record.Key())
	r.single.unpack(extra, r.cellWidth(r.Out))
	if r.timing.Time == "" && !r.framed() && r.lags == 0 {
		r.addToTotal(key, &r.single)
		r.emit(&key.Value, record.Data(), &r.single)
		r.watch(key, at)
		return
	}
	s := &step{Part: key.Part(record.Ordinal()), all: r, time: at, single: single{slices.Clone(r.single.cell), append([]byte(nil), r.single.text...)}}
	if r.timing.Time == "" {
		r.take(s, record.Data())
		return
	}
	r.wait(s, string(record.Data()))
	r.Touch(s)
}

// wait holds a record until no earlier one can come.
func (r *running) wait(s *step, record string) {
	s.record = record
	s.Key.Value.waiting.Add(s.time, s)
	r.Bytes[s.Slot] += len(record)
	r.SetTimer(s.time, s)
}

func (r *running) Fire(due int64, item kept.Timed) {
	s, isStep := item.(*step)
	if !isStep {
		r.expire(item.(*expiry), due)
		return
	}
	record := []byte(s.record)
	s.record = ""
	s.Key.Value.waiting.Remove(s.time, s)
	r.Bytes[s.Slot] -= len(record)
	r.take(s, record)
}

func (r *running) flush() {
	if r.timing.Time != "" {
		r.FireAll()
	}
}

// take makes a record its key's latest, and emits it.
func (r *running) take(s *step, record []byte) {
	all := &s.Key.Value
	r.settle(all)
	all.count++
	s.number = all.count
	all.steps = append(all.steps, s)
	if r.framed() {
		r.enter(all, len(all.steps)-1)
	} else {
		r.addToTotal(s.Key, &s.single)
		all.from = len(all.steps)
	}
	r.emit(all, record, &s.single)
	r.watch(s.Key, s.time)
	r.Touch(s)
	r.trim(all, r.lags)
}

func (r *running) addToTotal(key *kept.Key[series], s *single) {
	if key.Value.total == nil {
		key.Value.total = &total{Part: key.Part(0), all: r, tally: r.newTally()}
	}
	t := key.Value.total
	r.addSingle(t.holding(), r.measures, s, 0)
	r.Touch(t)
}

// emit passes on a key's latest record with its values.
func (r *running) emit(all *series, record []byte, s *single) {
	r.workOut(all)
	out := r.Open()
	var placed []bool
	if s.cell[cellTally]&tallyNamed != 0 {
		placed = make([]bool, len(r.values))
		out = r.appendReplaced(out, bytes.TrimLeft(record, jsonSpace), placed)
	} else {
		end := len(record) - 1
		for record[end] != '}' {
			end--
		}
		for record[end-1] <= ' ' {
			end--
		}
		out = append(out, record[:end]...)
	}
	for i := range r.values {
		if placed != nil && placed[i] {
			continue
		}
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		out = append(append(out, r.labels.Name(i)...), r.result(i)...)
	}
	r.Emit(append(out, '}'))
}

// appendReplaced appends an object, but for its closing brace, with values in place of the members of their names.
func (r *running) appendReplaced(dst []byte, object field.Value, placed []bool) []byte {
	dst = append(dst, '{')
	for name, member := range object.Members() {
		if i := slices.IndexFunc(r.values, func(v value) bool { return name.Is(v.name) }); i >= 0 {
			member = r.result(i)
			placed[i] = true
		}
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, name...), ':'), member...)
	}
	return dst
}

func (r *running) result(i int) []byte { return r.results[r.ends[i]:r.ends[i+1]] }

// workOut writes the values of a key's latest record to results.
func (r *running) workOut(all *series) {
	var states holding
	if r.framed() {
		states = r.sumUp(all)
	} else {
		states = all.total.holding()
	}
	r.results = r.results[:0]
	r.ends = append(r.ends[:0], 0)
	for i := range r.values {
		switch v := &r.values[i]; {
		case v.lag >= len(all.steps) && v.lag > 0:
			r.results = append(r.results, "null"...)
		case v.lag > 0:
			earlier := all.steps[len(all.steps)-1-v.lag]
			r.results = row.AppendValue(r.results, valueIn(earlier.slots(&r.measures[v.measure]), earlier.text).Text)
		case r.framed() && v.function >= quantileOf:
			r.results = all.bags[v.measure].appendValue(r.results, v)
		default:
			r.results = r.appendResult(r.results, states, v)
		}
		r.ends = append(r.ends, len(r.results))
	}
}
