// Package top is the built-in that keeps the k highest rows of each window, or of each value of other fields.
package top

import (
	"slices"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	maxK = 1_000_000_000
	// maxSieved is about the most bytes that the first stage keeps, however large a batch is.
	maxSieved = 2 << 20
)

// An envelope's extra bytes are its score's digits and form, whether it is an early row, and its score's text.
const (
	extraForm = 8 + iota
	extraEarly
	extraText
)

func parse(text []byte) (*config.Config, size) {
	c := config.Parse(text, "k", "by", "per", "ties")
	c.Require("k", "10")
	c.Require("by", "price")
	return c, size{k: c.Int("k", 1, maxK), ties: c.Bool("ties")}
}

// scorer is the first stage. It drops a row that k others of its ranking have beaten in the same batch.
type scorer struct {
	size        size
	by, partial *expr.Expr
	per         *envelope.Key
	sealer      *envelope.Sealer

	// rankings numbers those of the batch, and sieves has that of each number.
	rankings keys.Table
	sieves   []sieve
	sieved   int // their bytes
	// contenders are the rows in hand that had not lost when they came.
	contenders []contender
	extra      []byte
}

type contender struct {
	score   rank.Value
	ranking int
	row     uint8
	// The first row of a ranking gives it its place among the others, and early ones are ranked apart.
	first, early bool
}

// Keys is the setup of the first stage.
func Keys(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c, size := parse(text)
	s := &scorer{size: size, partial: scope.Optional(field.Path{"partial"}), sealer: envelope.NewSealer(c, new(envelope.Timing), scope)}
	var err error
	s.by, err = scope.Setting(c.String("by"), expr.AsValue)
	c.Check("by", err)
	if c.Has("per") {
		s.per = envelope.NewKey(c, "per", scope)
	} else {
		s.per = envelope.KeyOf(scope.Optional(field.Path{"window_start"}))
	}
	return expr.Stage{Rows: s.rows, EndBatch: s.endBatch}, c.Err()
}

func (s *scorer) rows(b *expr.Batch) {
	scores, partial := s.by.Eval(b), s.partial.Eval(b)
	s.per.Eval(b)
	mayBeEarly := b.Out.WholeWindows() && !b.Out.Stopped()
	if s.sieved > maxSieved {
		s.forget()
		s.sieves = nil
	}
	s.contenders = slices.Grow(s.contenders[:0], len(b.Rows))[:len(b.Rows)]
	left := 0
	for _, r := range b.Rows {
		c := &s.contenders[left]
		c.row = r
		c.early = mayBeEarly && partial[r].Form == field.FormBool && partial[r].Digits == 1
		if !c.read(b, &scores[r]) {
			continue
		}
		if key := s.per.Of(b, r); key != nil && s.contends(c, key) {
			left++
		}
	}
	for i := range s.contenders[:left] {
		if c := &s.contenders[i]; c.first || !s.sieves[c.ranking].beats(roughly(&c.score), s.size.k) {
			s.emit(b, c)
		}
	}
}

// read sets the score, and reports whether there is one.
func (c *contender) read(b *expr.Batch, cell *field.Cell) bool {
	if cell.Form >= 0 {
		c.score.Digits = cell.Digits
		c.score.Form = rank.Form(cell.Form)
		c.score.Text = c.score.Text[:0]
		return true
	}
	score, ok, problem := rank.Of(b, cell)
	if problem != "" {
		b.Reject(c.row, problem)
	}
	c.score = score
	return ok
}

func (s *scorer) contends(c *contender, key []byte) bool {
	number, added := s.rankings.Find(key, int64(c.earlyByte()))
	if number == len(s.sieves) {
		s.sieves = append(s.sieves, nil)
	}
	if added {
		s.sieves[number] = s.sieves[number][:0]
		s.sieved += len(key) + 128
	}
	if len(s.sieves[number]) < s.size.k {
		s.sieved += 8
	}
	c.ranking = number
	c.first = added
	return c.early || s.sieves[number].add(roughly(&c.score), s.size)
}

func (c *contender) earlyByte() byte {
	if c.early {
		return 1
	}
	return 0
}

func (s *scorer) emit(b *expr.Batch, c *contender) {
	s.extra = append(wire.AppendInt(s.extra[:0], c.score.Digits), byte(c.score.Form), c.earlyByte())
	if len(c.score.Text) > 0 {
		s.extra = append(s.extra, c.score.Text...)
	}
	s.sealer.Emit(b, c.row, s.rankings.Key(c.ranking), s.extra, b.Record(c.row))
}

func (s *scorer) forget() {
	s.rankings.Reset()
	s.sieved = 0
}

func (s *scorer) endBatch(*sdk.Output) error {
	s.forget()
	return nil
}
