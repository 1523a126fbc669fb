// Package top is the built-in that keeps the k highest rows of each window, or of each value of other fields.
package top

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const maxK = 1_000_000_000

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

// scorer is the first stage. It drops a row that k of those just before it, in the same ranking, have beaten.
type scorer struct {
	size        size
	by, partial *expr.Expr
	per         *envelope.Key
	sealer      *envelope.Sealer

	// recent ranks the scores of the rows since the key last changed, and spare is room for them.
	recent ranking
	spare  []*entry
	key    []byte
	extra  []byte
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
	for _, r := range b.Rows {
		score, ok := scoreOf(b, r, &scores[r])
		if !ok {
			continue
		}
		key := s.per.Of(b, r)
		early := mayBeEarly && partial[r].Form == field.FormBool && partial[r].Digits == 1
		if key == nil || !early && !s.admits(key, &score) {
			continue
		}
		s.extra = append(append(wire.AppendInt(s.extra[:0], score.Digits), byte(score.Form), 0), score.Text...)
		if early {
			s.extra[extraEarly] = 1
		}
		s.sealer.Emit(b, r, key, s.extra, b.Record(r))
	}
}

func scoreOf(b *expr.Batch, r uint8, c *field.Cell) (rank.Value, bool) {
	if c.Form >= 0 {
		return rank.Value{Digits: c.Digits, Form: rank.Form(c.Form)}, true
	}
	score, ok, problem := rank.Of(b, c)
	if problem != "" {
		b.Reject(r, problem)
	}
	return score, ok
}

func (s *scorer) admits(key []byte, score *rank.Value) bool {
	if string(key) != string(s.key) {
		s.key = append(s.key[:0], key...)
		s.forget()
		return true
	}
	if !s.recent.admits(score, s.size) {
		return false
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(entry))
	}
	e := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	e.score = rank.Value{Digits: score.Digits, Form: score.Form, Text: append(e.score.Text[:0], score.Text...)}
	s.spare = s.recent.add(e, size{k: s.size.k}, s.spare)
	return true
}

func (s *scorer) forget() {
	s.spare = append(s.spare, s.recent.best...)
	s.recent.best = s.recent.best[:0]
}

func (s *scorer) endBatch(*sdk.Output) error {
	s.key = s.key[:0]
	s.forget()
	return nil
}
