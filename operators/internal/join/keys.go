// Package join is the built-in that pairs the records of two sides by key and time.
package join

import (
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// side is left or right. An envelope's one extra byte says which.
type side uint8

const (
	left side = iota
	right
	// alone is a left record with a null in its key, which nothing can match.
	alone
)

var sideNames = [...]string{left: "left", right: "right"}

// query is a config, checked but for its expressions.
type query struct {
	timing envelope.Timing
	// outer says that a left record with no match is emitted too.
	outer bool
	keys  [2][]string
}

// parse calls compile with the config of each side.
func parse(text []byte, compile func(side, *config.Config)) (*config.Config, *query) {
	c, q := config.Parse(text, append([]string{"left", "right", "within", "kind"}, envelope.TimeKeys...)...), new(query)
	for s, name := range sideNames {
		c.Within(name, "{source: orders, key: id}", []string{"source", "where", "key"}, func(c *config.Config) {
			c.Require("key", "id")
			q.keys[s] = c.Strings("key")
			if len(q.keys[s]) == 0 {
				c.Want("key", "a field or a list of fields")
			}
			if c.String("source") == "" && c.String("where") == "" {
				c.Fail("source", `or "where" is required, to say which records are on this side`)
			}
			compile(side(s), c)
		})
	}
	if l, r := len(q.keys[left]), len(q.keys[right]); l != r {
		c.Fail("right", "key: has "+strconv.Itoa(r)+" parts and that of left "+strconv.Itoa(l)+", so no two could be equal")
	}
	switch c.String("kind") {
	case "", "inner":
	case "left":
		q.outer = true
	default:
		c.Want("kind", "inner or left")
	}
	q.timing = envelope.ParseTiming(c, "within", c.Span("within"))
	return c, q
}

// sorter is the first stage.
type sorter struct {
	*query
	sealer *envelope.Sealer
	sides  [2]chooser
	all    []uint8
	// on has, by row, a bit for each side that the record is on.
	on [field.Rows]uint8
}

type chooser struct {
	source string
	where  *expr.Expr
	key    *envelope.Key
}

// Keys is the setup of the first stage.
func Keys(text []byte, scope *expr.Scope) (expr.Stage, error) {
	s := new(sorter)
	c, q := parse(text, func(side side, c *config.Config) {
		chosen := &s.sides[side]
		chosen.source = c.String("source")
		chosen.key = envelope.NewKey(c, "key", scope)
		if chosen.source != "" {
			c.Check("source", sdk.UseMeta("source"))
		}
		if c.Has("where") {
			var err error
			chosen.where, err = scope.Compile(c.String("where"), expr.AsCondition)
			c.Check("where", err)
		}
	})
	s.query = q
	s.sealer = envelope.NewSealer(c, &q.timing, scope)
	return expr.Stage{Rows: s.rows, EndBatch: s.sealer.EndBatch}, c.Err()
}

func (s *sorter) rows(b *expr.Batch) {
	s.all = append(s.all[:0], b.Rows...)
	s.sortBySource(b)
	for side := range s.sides {
		bit := uint8(1) << side
		b.Rows = b.Rows[:0]
		for _, row := range s.all {
			if s.on[row]&bit != 0 {
				b.Rows = append(b.Rows, row)
				s.on[row] &^= bit
			}
		}
		s.sides[side].choose(b)
		for _, row := range b.Rows {
			s.on[row] |= bit
		}
	}
	b.Rows = slices.DeleteFunc(append(b.Rows[:0], s.all...), func(row uint8) bool { return s.on[row] == 0 })
	s.sealer.ReadTimes(b)
	for row, record := range b.Records {
		for side := left; side <= right; side++ {
			if s.on[row]>>side&1 != 0 {
				s.emit(b, row, side, record)
			}
		}
	}
}

// sortBySource puts each row on the sides that its source allows.
func (s *sorter) sortBySource(b *expr.Batch) {
	a, z := s.sides[left].source, s.sides[right].source
	for _, row := range b.Rows {
		var name []byte
		if a != "" || z != "" {
			name, _ = b.Out.At(b.Origin(row)).LookupMeta("source")
		}
		s.on[row] = 0
		if a == "" || a == string(name) {
			s.on[row] |= 1 << left
		}
		if z == "" || z == string(name) {
			s.on[row] |= 1 << right
		}
	}
}

// choose leaves the rows that meet a side's condition in b.Rows, and works out their keys.
func (c *chooser) choose(b *expr.Batch) {
	if c.where != nil && len(b.Rows) > 0 {
		holds := c.where.Eval(b)
		b.SetAsideFaults(holds)
		b.Rows = slices.DeleteFunc(b.Rows, func(row uint8) bool { return holds[row].Digits == 0 })
	}
	if len(b.Rows) > 0 {
		c.key.Eval(b)
	}
}

func (s *sorter) emit(b *expr.Batch, row uint8, on side, record []byte) {
	by := s.sides[on].key
	if by.Nulls(row) > 0 {
		if on == right || !s.outer {
			return
		}
		on = alone
	}
	if key := by.Of(b, row); key != nil {
		s.sealer.Emit(b, row, key, []byte{byte(on)}, record)
	}
}
