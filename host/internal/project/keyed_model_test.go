//go:build !race

package project

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/weir/weir/sdk/keyed"
)

// model is what one thread would make of the keyed probe's records, written as plainly as can be.
type model struct {
	ttl      int64
	keys     map[string]*modelKey
	outputs  []string
	rejected []uint64
}

type modelKey struct {
	n, period, touched, timer int64
	mean                      float64
}

func (m *model) due(key string) int64 {
	k := m.keys[key]
	switch {
	case k == nil:
		return keyed.NoTimer
	case m.ttl > 0:
		return min(k.timer, k.touched+m.ttl)
	}
	return k.timer
}

func (m *model) byDue() []string {
	return slices.SortedFunc(maps.Keys(m.keys), func(a, b string) int { return cmp.Or(cmp.Compare(m.due(a), m.due(b)), cmp.Compare(a, b)) })
}

func (m *model) advance(now int64) {
	for keys := m.byDue(); len(keys) > 0 && m.due(keys[0]) <= now; keys = m.byDue() {
		m.fire(keys[0], false)
	}
}

func (m *model) fire(key string, ending bool) {
	k := m.keys[key]
	if m.due(key) < k.timer {
		delete(m.keys, key)
		return
	}
	m.outputs = append(m.outputs, fmt.Sprintf("timer %s %d %d %t", key, k.n, k.timer, ending))
	switch {
	case k.period > 0:
		k.timer += k.period
	case k.period == -1:
		delete(m.keys, key)
	default:
		k.timer = keyed.NoTimer
	}
}

func (m *model) record(r keyed.Record) {
	m.advance(r.Now())
	key, now, command := string(r.Key()), r.Now(), r.Data()[0]
	if command == 'p' { // It is as if it had not come.
		m.rejected = append(m.rejected, r.Ordinal())
		return
	}
	if r.Leads() {
		now = r.Time()
	}
	for m.due(key) <= now {
		m.fire(key, false)
	}
	if command == 'r' {
		m.rejected = append(m.rejected, r.Ordinal())
		return
	}
	k := cmp.Or(m.keys[key], &modelKey{timer: keyed.NoTimer})
	m.keys[key] = k
	k.n++
	k.mean = (k.mean + float64(k.n)) / 3
	k.touched = max(k.touched, r.Time(), now)
	number, _ := strconv.ParseInt(string(r.Data()[1:]), 10, 64)
	switch command {
	case 'c':
		due := k.timer
		if due == keyed.NoTimer {
			due = -1
		}
		m.outputs = append(m.outputs, fmt.Sprintf("%s %d %d %d %d", key, k.n, r.Time(), now, due))
	case 't':
		k.timer = number
	case 'x':
		k.timer = keyed.NoTimer
	case 'e':
		k.period = number
	case 'f':
		delete(m.keys, key)
	}
	for m.due(key) <= now {
		m.fire(key, false)
	}
}

func (m *model) end(eventTime bool) {
	for _, key := range m.byDue() {
		if timer := m.keys[key].timer; eventTime && timer != keyed.NoTimer && timer == m.due(key) {
			m.fire(key, true)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.keys)) {
		m.outputs = append(m.outputs, fmt.Sprintf("end %s %d %d", key, m.keys[key].n, math.Float64bits(m.keys[key].mean)))
	}
}
