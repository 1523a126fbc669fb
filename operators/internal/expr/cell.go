package expr

import (
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// The forms that only expressions make.
const (
	// Fault is a value that could not be worked out. It spoils the results that depend on it.
	Fault = field.FormNested - 1 - iota
	// formFloat has a float64's bits for digits, and formTime nanoseconds since 1970. Neither leaves an expression.
	formFloat
	formTime
)

// keywords starts every batch's text.
const keywords = "nulltruefalse"

const (
	nullSpan  field.Span = 0<<32 | 4
	trueSpan  field.Span = 4<<32 | 8
	falseSpan field.Span = 8<<32 | 13
)

func null() field.Cell { return field.Cell{Span: nullSpan, Form: field.FormNull} }

func boolean(holds bool) field.Cell {
	if holds {
		return field.Cell{Span: trueSpan, Digits: 1, Form: field.FormBool}
	}
	return field.Cell{Span: falseSpan, Form: field.FormBool}
}

func whole(n int) field.Cell { return field.Cell{Digits: int64(n)} }

// inexact returns f, or null if it is not finite.
func inexact(f float64) field.Cell {
	if !(math.Abs(f) <= math.MaxFloat64) {
		return null()
	}
	return field.Cell{Digits: int64(math.Float64bits(f)), Form: formFloat}
}

func floatOf(c field.Cell) float64 { return math.Float64frombits(uint64(c.Digits)) }

func isNull(c field.Cell) bool { return c.Form == field.FormNull || c.Form == field.FormMissing }
func isText(c field.Cell) bool { return c.Form == field.FormText || c.Form == field.FormEscaped }
func isNumber(c field.Cell) bool {
	return c.Form >= 0 || c.Form == field.FormLong || c.Form == formFloat
}

// Content returns what a cell's text says, without quotes or escapes.
func (b *Batch) Content(c field.Cell) []byte {
	if c.Form == field.FormText {
		return b.text[c.Span.Start()+1 : c.Span.End()-1]
	}
	start := len(b.text)
	b.text = b.JSON(&c).AppendText(b.text)
	return b.text[start:b.since(start).End()]
}

// content is Content as a string, which is valid while the batch is.
func (b *Batch) content(c field.Cell) string { return stringOf(b.Content(c)) }

func stringOf(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// shortText is the most that quoted copies by itself, into the padding.
const shortText = 24

// asItself marks the bytes that a JSON string always has as they are.
var asItself = func() (marks [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		marks[c] = c != '"' && c != '\\'
	}
	return marks
}()

// quoted returns the cell of a text.
func (b *Batch) quoted(text string) field.Cell {
	start := len(b.text)
	if len(text) <= shortText && cap(b.text)-start >= field.Padding {
		room, plain := (*[field.Padding]byte)(b.text[start:cap(b.text)]), 0
		for ; plain < len(text) && asItself[text[plain]]; plain++ {
			room[(plain+1)%field.Padding] = text[plain]
		}
		if plain == len(text) {
			room[0] = '"'
			room[plain+1] = '"'
			b.text = b.text[:start+plain+2]
			return field.Cell{Span: b.since(start), Form: field.FormText}
		}
	}
	b.text = field.AppendString(b.text, bytesOf(text))
	if len(b.text)-start == len(text)+2 {
		return field.Cell{Span: b.since(start), Form: field.FormText}
	}
	return field.Cell{Span: b.since(start), Form: field.FormEscaped}
}

// Text returns a cell as text: a number or a boolean as it is spelt, and an array or object as its JSON.
func (b *Batch) Text(c field.Cell) field.Cell {
	switch {
	case isText(c) || isNull(c) || c.Form == Fault:
		return c
	case c.Form == formTime:
		return field.Cell{Span: b.spell(&c), Form: field.FormText}
	}
	c = b.settled(c)
	b.work = order.AppendCompact(b.work[:0], b.JSON(&c))
	return b.quoted(stringOf(b.work))
}

// settled returns the cell that a later stage would read from c's JSON, apart
// from a decimal's span. That makes stages give the same result in one call as in several.
func (b *Batch) settled(c field.Cell) field.Cell {
	switch {
	case c.Form > 0 && c.Span == 0:
		return shortest(c)
	case c.Form == formFloat:
		decimal, ok := shortestDecimal(floatOf(c))
		if ok && decimal.Form <= maxScale {
			return decimal
		}
		if ok {
			return field.Cell{Span: b.spell(&decimal), Form: field.FormLong}
		}
		span := b.spell(&c)
		return field.CellOf(b.At(span), span.Start())
	case c.Form == formTime:
		return b.Text(c)
	}
	return c
}

// Number returns a cell as a term of a sum: a decimal, field.FormLong, null or a Fault.
func (b *Batch) Number(c *field.Cell) field.Cell { return b.number(*c, "a field") }

// number returns a cell as an operand of arithmetic. name is for messages.
func (b *Batch) number(c field.Cell, name string) field.Cell {
	if isText(c) {
		if n, ok := b.speltNumber(c); ok {
			return n
		}
		if holds, ok := b.speltBoolean(c); ok {
			c = boolean(holds)
		}
	}
	switch {
	case isNumber(c) || c.Form == Fault:
		return c
	case c.Form == field.FormBool:
		return field.Cell{Digits: c.Digits}
	case isText(c):
		return b.unreadable(c, name, "is not a number")
	case c.Form == formTime:
		return b.unreadable(c, name, "is not a number; epoch() gives a time's seconds")
	}
	return null()
}

func (b *Batch) unreadable(c field.Cell, name, problem string) field.Cell {
	return b.fault(name + " holds " + spelling.Excerpt(b.JSON(&c)) + ", which " + problem)
}

// isAbsence reports whether text is a usual way to write that there is no value.
func isAbsence(text string) bool {
	const longest = len("#n/a")
	if text = strings.TrimSpace(text); len(text) > longest {
		return false
	}
	var room [longest]byte
	for i := range len(text) {
		room[i] = text[i]
		if text[i]-'A' < 26 {
			room[i] += 'a' - 'A'
		}
	}
	switch string(room[:len(text)]) {
	case "", "-", "--", "?", "na", "n/a", "#n/a", "n.a.", "nan", "-nan", "<na>", "null", "nil", "none", `\n`:
		return true
	}
	return false
}

// speltNumber returns the number that a text spells, or null if it marks an absence.
func (b *Batch) speltNumber(c field.Cell) (field.Cell, bool) {
	text := strings.TrimSpace(b.content(c))
	rest, negative := strings.CutPrefix(text, "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	var n field.Cell
	end, digits, point := 0, 0, -1
	for ; end < len(rest) && (rest[end]-'0' <= 9 || rest[end] == '.' && point < 0); end++ {
		if rest[end] == '.' {
			point = end
			continue
		}
		n.Digits = n.Digits*10 + int64(rest[end]-'0')
		digits++
	}
	if digits == 0 || !isExponent(rest[end:]) {
		return null(), isAbsence(text)
	}
	if digits > maxScale || end < len(rest) {
		b.result.read(bytesOf(rest), negative)
		return b.longCell(&b.result), true
	}
	if point >= 0 {
		n.Form = field.Form(end - point - 1)
	}
	if negative {
		n.Digits = -n.Digits
	}
	return n, true
}

// isExponent reports whether text is empty or like "e-7".
func isExponent(text string) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return text == ""
	}
	if text = text[1:]; text[0] == '-' || text[0] == '+' {
		text = text[1:]
	}
	return text != "" && strings.Trim(text, "0123456789") == ""
}

func (b *Batch) speltBoolean(c field.Cell) (holds, ok bool) {
	text := strings.TrimSpace(b.content(c))
	holds = strings.EqualFold(text, "true")
	return holds, holds || strings.EqualFold(text, "false")
}

// float returns the float64 nearest to a number.
func (b *Batch) float(c field.Cell) float64 {
	switch {
	case c.Form == formFloat:
		return floatOf(c)
	case c.Form >= 0 && magnitude(c.Digits) <= maxExactFloat:
		return float64(c.Digits) / float64(powers[c.Form&31])
	}
	f, _ := b.JSON(&c).Float()
	return f
}
