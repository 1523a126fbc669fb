// Package envelope is the first stage of a keyed built-in: it gives each record the key and the time
// that its config names. It also has what both stages must agree on about time.
package envelope

import (
	"strings"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// MaxKey leaves room, in the name of a saved entry, for what follows the key.
const MaxKey = 48 << 10

// Key makes the keys of records: a value's canonical JSON, an array of several, or null of none.
type Key struct {
	parts   []*expr.Expr
	columns []*field.Column
	text    []byte
}

// NewKey compiles the field, expression or list of them that a config has under a name.
func NewKey(c *config.Config, name string, scope *expr.Scope) *Key {
	var parts []*expr.Expr
	for _, text := range c.Strings(name) {
		e, err := scope.Setting(text, expr.AsValue)
		c.Check(name, err)
		parts = append(parts, e)
	}
	return KeyOf(parts...)
}

// KeyOf is NewKey for expressions that are compiled.
func KeyOf(parts ...*expr.Expr) *Key {
	return &Key{parts: parts, columns: make([]*field.Column, len(parts)), text: make([]byte, 0, 64)}
}

// Parts returns the key's expressions.
func (k *Key) Parts() []*expr.Expr { return k.parts }

// Eval starts on b.Rows, and sets aside those whose key cannot be worked out.
func (k *Key) Eval(b *expr.Batch) {
	for i, e := range k.parts {
		k.columns[i] = e.Eval(b)
		b.SetAsideFaults(k.columns[i])
	}
}

// Nulls returns how many parts of a row's key are null or missing.
func (k *Key) Nulls(row uint8) (n int) {
	for _, column := range k.columns {
		if form := column[row].Form; form == field.FormMissing || form == field.FormNull {
			n++
		}
	}
	return n
}

// Of returns a row's key, which is valid until the next, or nil if it has set the row aside.
func (k *Key) Of(b *expr.Batch, row uint8) []byte {
	switch len(k.columns) {
	case 0:
		return append(k.text[:0], "null"...)
	case 1:
		k.text = appendPart(k.text[:0], b, &k.columns[0][row])
	default:
		k.text = append(k.text[:0], '[')
		for _, column := range k.columns {
			k.text = append(appendPart(k.text, b, &column[row]), ',')
		}
		k.text[len(k.text)-1] = ']'
	}
	if len(k.text) > MaxKey {
		b.Reject(row, "its key is longer than 48 KiB")
		return nil
	}
	return k.text
}

func appendPart(dst []byte, b *expr.Batch, c *field.Cell) []byte {
	if c.Form == field.FormText || c.Form == 0 && c.Digits != 0 {
		return wire.AppendPadded(dst, b.JSON(c))
	}
	return keyed.AppendCanonical(dst, b.JSON(c))
}

// Label names a field or an expression as it was written, without backquotes.
func Label(text string) string {
	if path, err := fieldpath.Parse(text); err == nil {
		return strings.Join(path, ".")
	}
	return strings.TrimSpace(text)
}

// Labels is Label for a list.
func Labels(texts []string) string {
	var labels []string
	for _, text := range texts {
		labels = append(labels, Label(text))
	}
	return strings.Join(labels, ", ")
}
