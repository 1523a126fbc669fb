//go:build !wasm

// Package classify sorts records for shedding, with the expressions of the built-ins.
// It is for Weir's ingress, where it runs natively, and is no part of the API.
package classify

import (
	"encoding/json"
	"errors"
	"unsafe"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

// Rule says how records are sorted. Any part may be empty.
type Rule struct {
	Protect string
	By      []string
	// Join is the config of a join, whose keys then take the place of By.
	Join json.RawMessage
}

// Error is what is wrong with the part of a rule that has a Key in an application's file.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return e.Key + ": " + e.Err.Error() }

// Classifier is a compiled rule. One goroutine at a time may use it.
type Classifier struct {
	harness *sdk.Harness
	protect *expr.Expr
	by      []*expr.Expr
	sides   []side

	texts   []string
	classes []sampling.Class
	key     []byte
	all     []uint8
}

// side is the left or the right of a join.
type side struct {
	flags  sampling.Class
	source string
	where  *expr.Expr
	key    []*expr.Expr
}

// New compiles a rule. A fault in it is an *Error.
func New(rule Rule) (*Classifier, error) {
	c := new(Classifier)
	setup := func(_ []byte, scope *expr.Scope) (expr.Stage, error) {
		return expr.Stage{Rows: c.rows}, c.compile(rule, scope)
	}
	var err error
	c.harness, err = sdk.Service{Setup: expr.Operator(setup)}.Harness("")
	return c, err
}

func (c *Classifier) compile(rule Rule, scope *expr.Scope) (err error) {
	if c.protect, err = condition(rule.Protect, scope); err != nil {
		return &Error{"protect", err}
	}
	if c.by, err = values(rule.By, scope); err != nil {
		return &Error{"by", err}
	}
	if rule.Join == nil {
		return nil
	}
	for i, name := range []string{"left", "right"} {
		config := field.Get(rule.Join, name)
		text := func(v field.Value) string { return string(v.AppendText(nil)) }
		s := side{flags: sampling.Joined | sampling.Class(i)*sampling.Right, source: text(field.Get(config, "source"))}
		parts := []string{text(field.Get(config, "key"))}
		if key := field.Get(config, "key"); key.Kind() == field.Array {
			parts = nil
			for part := range key.Elements() {
				parts = append(parts, text(part))
			}
		}
		if s.where, err = condition(text(field.Get(config, "where")), scope); err != nil {
			return &Error{name, err}
		}
		if s.key, err = values(parts, scope); err != nil {
			return &Error{name, err}
		}
		c.sides = append(c.sides, s)
	}
	return nil
}

func condition(text string, scope *expr.Scope) (e *expr.Expr, err error) {
	if text != "" {
		e, err = scope.Compile(text, expr.AsCondition)
	}
	return e, err
}

func values(texts []string, scope *expr.Scope) (list []*expr.Expr, err error) {
	for _, text := range texts {
		if text == "" {
			return nil, errors.New("a field has no name")
		}
		e, err := scope.Setting(text, expr.AsValue)
		if err != nil {
			return nil, err
		}
		list = append(list, e)
	}
	return list, nil
}

// Classify returns the class of each record, of which from describes the first or all. Nothing is set aside: what is
// no JSON has no key, and a record is protected if that cannot be told. The lines are the notes of package expr on absent fields.
func (c *Classifier) Classify(records abi.Records, from []sdk.From) ([]sampling.Class, []sdk.LogLine) {
	c.texts = c.texts[:0]
	for _, record := range records.All() {
		c.texts = append(c.texts, unsafe.String(unsafe.SliceData(record), len(record)))
	}
	c.classes = make([]sampling.Class, len(c.texts))
	result, _ := c.harness.Process(sdk.Batch{Records: c.texts, From: from}) // Only hooks fail, and there are none.
	clear(c.texts)
	return c.classes, result.Logs
}

func (c *Classifier) rows(b *expr.Batch) {
	if len(c.by) > 0 {
		c.hash(b, c.by, func(row uint8, key sampling.Class, _ bool) { c.classes[b.Origin(row)] = key })
	}
	c.all = append(c.all[:0], b.Rows...)
	for i := range c.sides {
		c.sort(b, &c.sides[i])
		b.Rows = append(b.Rows[:0], c.all...)
	}
	if c.protect == nil {
		return
	}
	holds := c.protect.Eval(b)
	for _, row := range b.Rows {
		if holds[row].Form == expr.Fault || holds[row].Digits != 0 {
			c.classes[b.Origin(row)] |= sampling.Protected
		}
	}
}

// sort gives the records of a side their keys.
func (c *Classifier) sort(b *expr.Batch, s *side) {
	var holds *field.Column
	if s.where != nil {
		holds = s.where.Eval(b)
	}
	b.Rows = b.Rows[:0]
	for _, row := range c.all {
		source, _ := b.Out.At(b.Origin(row)).LookupMeta("source")
		if (s.source == "" || s.source == string(source)) && (holds == nil || holds[row].Form != expr.Fault && holds[row].Digits != 0) {
			b.Rows = append(b.Rows, row)
		}
	}
	c.hash(b, s.key, func(row uint8, key sampling.Class, whole bool) {
		switch class := &c.classes[b.Origin(row)]; {
		case !whole: // It matches nothing.
		case *class == 0:
			*class = key | s.flags
		case class.Key() != key:
			*class |= sampling.Protected // No one draw decides for both of its keys.
		}
	})
}

// hash gives the key of each row, and whether it has no null.
func (c *Classifier) hash(b *expr.Batch, parts []*expr.Expr, take func(row uint8, key sampling.Class, whole bool)) {
	if len(b.Rows) == 0 {
		return
	}
	columns := make([]*field.Column, len(parts))
	for i, part := range parts {
		columns[i] = part.Eval(b)
	}
	for _, row := range b.Rows {
		c.key = c.key[:0]
		whole := true
		for _, column := range columns {
			var value field.Value
			if cell := &column[row]; cell.Form != expr.Fault && cell.Form != field.FormMissing && cell.Form != field.FormNull {
				value = b.JSON(cell)
			}
			whole = whole && value != nil
			c.key = order.AppendKey(c.key, value)
		}
		take(row, sampling.ClassOf(c.key), whole)
	}
}
