package host_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
)

// This file is the plain, single-threaded reference: what an application must write, with none of Weir's code.

// record is an input record or a window's row. Rows have a window, and their sum in v.
type record struct {
	key      string
	v, n     int
	t        int64
	from, to int64
	isRow    bool
	// open is set on a row whose window only the end of the input closed, and partial if that was a stop.
	open, partial bool
}

func (r record) String() string {
	if !r.isRow {
		return fmt.Sprintf(`{"k":%q,"v":%d,"t":%d}`, r.key, r.v, r.t)
	}
	stamp := func(t int64) string { return time.Unix(t, 0).UTC().Format(time.RFC3339) }
	row := fmt.Sprintf(`{"k":%q,"v":%d,"n":%d,"window_start":%q,"window_end":%q`, r.key, r.v, r.n, stamp(r.from), stamp(r.to))
	if r.partial {
		row += `,"partial":true`
	}
	return row + "}"
}

// stopped returns rows as they are when a stop ends the input.
func stopped(rows []record) []record {
	for i := range rows {
		rows[i].partial = rows[i].open
	}
	return rows
}

// late counts the records that came after their window, which are also set aside.
func late(app status.App) (n int64) {
	for _, s := range app.Stages {
		n += s.Late
	}
	return n
}

func lines(records []record) string {
	var text strings.Builder
	for _, r := range records {
		text.WriteString(r.String() + "\n")
	}
	return text.String()
}

// readings returns records whose times rise, but out of order.
func readings(random *rand.Rand, n int) []record {
	records := make([]record, n)
	for i := range records {
		records[i] = record{key: fmt.Sprint("s", random.IntN(6)), v: random.IntN(100), t: 1_700_000_000 + int64(i/8-random.IntN(12))}
	}
	return records
}

// stage is one stage of a generated application, with its reference.
type stage struct {
	Service string                  `json:"service"`
	Config  json.RawMessage         `json:"config"`
	Hosts   []string                `json:"hosts,omitempty"`
	apply   func([]record) []record `json:"-"`
}

func (s stage) on(hosts ...string) stage {
	s.Hosts = hosts
	return s
}

func (s stage) String() string {
	text, _ := json.Marshal(s)
	return string(text)
}

func filterAbove(least int) stage {
	return stage{Service: "filter", Config: fmt.Appendf(nil, `{"where":"v > %d"}`, least), apply: func(in []record) []record {
		return slices.DeleteFunc(slices.Clone(in), func(r record) bool { return r.v <= least })
	}}
}

func scale(factor int) stage {
	return stage{Service: "select", Config: fmt.Appendf(nil, `{"fields":{"k":"k","v":"v * %d","t":"t"}}`, factor), apply: func(in []record) []record {
		out := slices.Clone(in)
		for i := range out {
			out[i].v *= factor
		}
		return out
	}}
}

func spin(rounds int) stage {
	return stage{Service: "spin", Config: fmt.Appendf(nil, `{"rounds":%d}`, rounds), apply: slices.Clone[[]record]}
}

// eventTime is that of one input. A step of over jump counts only if the next record's is one too.
type eventTime struct{ now, doubtful, jump int64 }

func (e *eventTime) observe(t int64) {
	earlier := e.doubtful
	e.doubtful = 0
	switch {
	case t <= e.now+e.jump:
		e.now = max(e.now, t)
	case earlier == 0:
		e.doubtful = t
	case max(earlier, t)-min(earlier, t) <= e.jump:
		e.now = max(earlier, t)
	case earlier < t:
		e.now = earlier
		e.doubtful = t
	default:
		e.now = t
	}
}

// sumByWindow closes a window once event time is lateness past its end.
func sumByWindow(size, slide, lateness int64) stage {
	config := fmt.Appendf(nil, `{"by":"k","time":"t","window":"%ds","slide":"%ds","lateness":"%ds","values":{"v":"sum(v)","n":"count()"}}`, size, slide, lateness)
	return stage{Service: "aggregate", Config: config, apply: func(in []record) []record {
		rows, clock := map[record]record{}, eventTime{jump: 2*size + lateness}
		for _, r := range in {
			for from := r.t / slide * slide; from+size > r.t && from+size+lateness > clock.now; from -= slide {
				group := record{key: r.key, from: from, to: from + size, isRow: true}
				row := cmp.Or(rows[group], group)
				row.v, row.n = row.v+r.v, row.n+1
				rows[group] = row
			}
			clock.observe(r.t)
		}
		for group, row := range rows {
			row.open = row.to+lateness > clock.now
			rows[group] = row
		}
		return slices.SortedFunc(maps.Values(rows), func(a, b record) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.key, b.key)) })
	}}
}

func top(k int) stage {
	return stage{Service: "top", Config: fmt.Appendf(nil, `{"k":%d,"by":"v"}`, k), apply: func(in []record) (out []record) {
		in = slices.Clone(in)
		slices.SortStableFunc(in, func(a, b record) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.v, a.v)) })
		for i, r := range in {
			if i < k || in[i-k].from != r.from {
				out = append(out, r)
			}
		}
		return out
	}}
}

func applyAll(in []record, stages ...stage) []record {
	for _, s := range stages {
		in = s.apply(in)
	}
	return in
}

func stagesYAML(stages ...stage) string {
	var parts []string
	for _, s := range stages {
		parts = append(parts, s.String())
	}
	return strings.Join(parts, ", ")
}
