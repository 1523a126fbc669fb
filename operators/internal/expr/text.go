package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/sdk/field"
)

func textFunctions() []function {
	return []function{
		{usage: "lower(text)", takes: "t", gives: field.String, apply: mapping(unicode.ToLower)},
		{usage: "upper(text)", takes: "t", gives: field.String, apply: mapping(toUpper)},
		{usage: "trim(text[, characters])", takes: "t|t", gives: field.String, apply: trim},
		{usage: "length(text)", takes: "v", gives: field.Number, apply: length},
		{usage: "contains(text, part)", takes: "vv", apply: contains},
		{usage: "starts_with(text, part)", takes: "tt", apply: textTest(strings.HasPrefix)},
		{usage: "ends_with(text, part)", takes: "tt", apply: textTest(strings.HasSuffix)},
		{usage: "substring(text, start[, length])", takes: "ti|i", gives: field.String, apply: substring},
		{usage: "split_part(text, separator, n)", takes: "tti", gives: field.String, apply: splitPart},
		{usage: "concat(a, b, ...)", takes: "t*", gives: field.String, apply: concat, lenient: true},
		{usage: "replace(text, old, new)", takes: "ttt", gives: field.String, apply: replace},
		{usage: "regexp_matches(text, pattern[, options])", takes: "tt|t", prepare: regexpMatches},
		{usage: "regexp_extract(text, pattern[, group[, options]])", takes: "tt|it", gives: field.String, prepare: regexpExtract},
	}
}

func toUpper(r rune) rune {
	if r == 'ß' { // as DuckDB has it
		return 'ẞ'
	}
	return unicode.ToUpper(r)
}

// mapping changes each character.
func mapping(change func(rune) rune) apply {
	var ascii [utf8.RuneSelf]byte
	for c := range ascii {
		ascii[c] = byte(change(rune(c)))
	}
	return func(b *Batch, args []field.Cell) field.Cell {
		text, changed := b.content(args[0]), b.work[:0]
		for _, r := range text {
			if r < utf8.RuneSelf {
				changed = append(changed, ascii[r&0x7f])
			} else {
				changed = utf8.AppendRune(changed, change(r))
			}
		}
		b.work = changed
		return b.quoted(stringOf(changed))
	}
}

func textTest(holds func(text, part string) bool) apply {
	return func(b *Batch, args []field.Cell) field.Cell {
		return boolean(holds(b.content(args[0]), b.content(args[1])))
	}
}

func trim(b *Batch, args []field.Cell) field.Cell {
	if len(args) > 1 {
		return b.quoted(strings.Trim(b.content(args[0]), b.content(args[1])))
	}
	return b.quoted(strings.TrimFunc(b.content(args[0]), func(r rune) bool {
		return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r)
	}))
}

// array returns a cell's JSON if it is an array.
func (b *Batch) array(c field.Cell) (field.Value, bool) {
	if c.Form != field.FormNested {
		return nil, false
	}
	v := b.JSON(&c)
	return v, v.Kind() == field.Array
}

func length(b *Batch, args []field.Cell) field.Cell {
	array, ok := b.array(args[0])
	if !ok {
		return whole(countCharacters(b.content(b.Text(args[0]))))
	}
	n := 0
	for range array.Elements() {
		n++
	}
	return whole(n)
}

func contains(b *Batch, args []field.Cell) field.Cell {
	array, ok := b.array(args[0])
	if !ok {
		return boolean(strings.Contains(b.content(b.Text(args[0])), b.content(b.Text(args[1]))))
	}
	for value := range array.Elements() {
		if c := partOf(args[0], array, value); !isNull(c) && b.compare(c, args[1], false) == equal {
			return boolean(true)
		}
	}
	return boolean(false)
}

// substring counts characters from 1, or from the end if start is negative. A negative length reaches back from start.
func substring(b *Batch, args []field.Cell) field.Cell {
	text := b.content(args[0])
	size, start, count := int64(countCharacters(text)), args[1].Digits, int64(4*maxWhole)
	if len(args) > 2 {
		count = args[2].Digits
	}
	if start < 0 {
		start += size + 1
	}
	from, to := start-1+min(count, 0), start-1+max(count, 0)
	from = max(0, min(from, size))
	to = max(0, min(to, size))
	if size == int64(len(text)) {
		return b.quoted(text[from:to])
	}
	text = text[runeOffset(text, from):]
	return b.quoted(text[:runeOffset(text, to-from)])
}

// runeOffset returns the size of the first n characters of text.
func runeOffset(text string, n int64) int {
	for at := range text {
		if n == 0 {
			return at
		}
		n--
	}
	return len(text)
}

// splitPart counts parts from 1, or from the end if n is negative. An empty separator parts the characters.
func splitPart(b *Batch, args []field.Cell) field.Cell {
	text, separator, n := b.content(args[0]), b.content(args[1]), args[2].Digits
	if n < 0 {
		n++
		for range strings.SplitSeq(text, separator) {
			n++
		}
	}
	if len(separator) == 1 {
		return b.quoted(nthPart(text, separator[0], n))
	}
	for part := range strings.SplitSeq(text, separator) {
		if n == 1 {
			return b.quoted(part)
		}
		n--
	}
	return b.quoted("")
}

func concat(b *Batch, args []field.Cell) field.Cell {
	b.work = b.work[:0]
	for _, c := range args {
		if c.Form == Fault {
			return c
		}
		if !isNull(c) {
			b.work = append(b.work, b.Content(c)...)
		}
	}
	if len(b.work) > MaxRecord {
		return b.fault(Oversize)
	}
	return b.quoted(stringOf(b.work))
}

func replace(b *Batch, args []field.Cell) field.Cell {
	text, old, substitute := b.content(args[0]), b.content(args[1]), b.content(args[2])
	if old == "" {
		return args[0]
	}
	b.work = b.work[:0]
	for len(b.work) <= MaxRecord {
		at := indexOf(text, old)
		if at < 0 {
			b.work = append(b.work, text...)
			return b.quoted(stringOf(b.work))
		}
		b.work = append(append(b.work, text[:at]...), substitute...)
		text = text[at+len(old):]
	}
	return b.fault(Oversize)
}
