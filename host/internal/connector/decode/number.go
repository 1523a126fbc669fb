package decode

import (
	"bytes"
	"log/slog"
	"strconv"
)

const (
	// safeDigits is the length up to which every integer fits an int64.
	safeDigits = 18
	// longestNumber is the length beyond which a cell is text.
	longestNumber = 64
	// phoneDigits is the length from which an integer with a plus sign is text.
	phoneDigits = 7
)

// groupMarks may stand between thousands, as may the decimal mark that is not in use.
var groupMarks = []string{"'", "\u2019", "\u00a0", "\u202f", "\u2009", " "}

// number is a cell read with one decimal mark.
type number struct {
	// text is the number as JSON, if ok.
	text []byte
	ok   bool
	// fraction means that the decimal mark was there.
	fraction bool
	// groups counts the marks between thousands, each of which was groupMark.
	groups    int
	groupMark string
}

// number returns a cell as a JSON number, or nil if it is text.
func (t *table) number(text []byte, col *column) (json []byte, ambiguous bool) {
	if plain := t.plain(text); plain != nil || !startsLikeNumber(text) {
		return plain, false
	}
	point, comma := t.readBothWays(text)
	switch {
	case t.declared == '.':
		return point.orNil(), false
	case t.declared == ',':
		return comma.orNil(), false
	case point.ok && comma.ok && !bytes.Equal(point.text, comma.text):
		return t.settle(text, col)
	case point.ok && (point.fraction || comma.ok):
		t.state.Point = t.state.Point || point.fraction
		return point.text, false
	case point.ok && !t.state.Comma:
		return point.text, false
	case comma.ok && comma.fraction && t.delimiter == ',':
		return t.quotedComma(text, col), t.row == nil
	case comma.ok && (comma.fraction || t.state.Comma):
		t.state.Comma = true
		return comma.text, false
	}
	return nil, false
}

// plain is the fast path: a short integer, or a decimal whose mark is the rule.
func (t *table) plain(text []byte) []byte {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	i := skipDigits(text, start)
	switch {
	case i == start || i > start+1 && text[start] == '0' || i > safeDigits || len(text) > longestNumber:
		return nil
	case i == len(text):
		return text
	case text[i] != t.rulingMark() || i+1 == len(text) || skipDigits(text, i+1) != len(text):
		return nil
	case text[i] == '.':
		return text
	}
	t.scratch[0] = append(t.scratch[0][:0], text...)
	t.scratch[0][i] = '.'
	return t.scratch[0]
}

// rulingMark returns the decimal mark that needs no second thought, or never.
func (t *table) rulingMark() byte {
	switch {
	case t.declared != 0:
		return t.declared
	case t.state.Point && !t.state.Comma:
		return '.'
	case t.state.Comma && !t.state.Point && t.delimiter != ',':
		return ','
	}
	return never
}

// startsLikeNumber rules out most text, dates and times at little cost.
func startsLikeNumber(text []byte) bool {
	if i := skipDigits(text, 0); i > 0 {
		return i == len(text) || text[i] != '-' && text[i] != '/' && text[i] != ':'
	}
	c := text[0]
	return c == '-' || c == '+' || c == '.' || c == ',' || c == "\u2212"[0]
}

// readBothWays reads a cell with each decimal mark. The results last until the next call.
func (t *table) readBothWays(text []byte) (point, comma number) {
	point = parseNumber(t.scratch[0][:0], text, '.')
	comma = parseNumber(t.scratch[1][:0], text, ',')
	t.scratch = [2][]byte{point.text, comma.text}
	// 600 123 456 is more often a telephone number, and 192.168.100.200 an address.
	if point.groupMark == " " && point.groups > 1 && t.declared == 0 {
		point.ok = point.ok && point.fraction
		comma.ok = comma.ok && comma.fraction
	}
	comma.ok = comma.ok && (comma.groupMark != "." || comma.groups != 3 || comma.fraction)
	return point, comma
}

// settle reads a cell such as 1,234 or 1.234 by the decimal marks seen elsewhere.
func (t *table) settle(text []byte, col *column) (json []byte, ambiguous bool) {
	if t.row == nil {
		return nil, true
	}
	t.studyRow()
	point, comma := t.readBothWays(text)
	const guessed = "%s in column %q is read as %s; if that is wrong, set decimal: %s"
	switch onlyPoints, onlyCommas := t.state.Point && !t.state.Comma, t.state.Comma && !t.state.Point; {
	case onlyCommas:
		if comma.groups > 0 && !t.told[guessed] {
			t.tell(slog.LevelWarn, guessed, text, col.name, comma.text, "point")
		}
		return comma.text, false
	case !onlyPoints && !point.fraction:
		return nil, true
	case (point.groups > 0 || !onlyPoints && (t.delimiter == ';' || t.state.Comma)) && !t.told[guessed]:
		t.tell(slog.LevelWarn, guessed, text, col.name, point.text, "comma")
	}
	return point.text, false
}

// quotedComma reads "2,5" between commas, where it could as well be a list.
func (t *table) quotedComma(text []byte, col *column) []byte {
	if t.row == nil {
		return nil
	}
	t.studyRow()
	if t.state.Point {
		return nil
	}
	_, comma := t.readBothWays(text)
	const guessed = "%s in column %q is read as the number %s; if it is text, set decimal: point"
	if !t.told[guessed] {
		t.tell(slog.LevelWarn, guessed, text, col.name, comma.text)
	}
	return comma.text
}

// studyRow notes the decimal marks that the row at hand uses beyond doubt.
func (t *table) studyRow() {
	if t.studied {
		return
	}
	t.studied = true
	for i, c := range t.cells[:min(len(t.cells), len(t.columns))] {
		text := bytes.Trim(t.row[c.start:c.end], " \t")
		if len(text) == 0 || !startsLikeNumber(text) || t.columns[i].text || t.isMissing(text) {
			continue
		}
		point, comma := t.readBothWays(text)
		t.state.Point = t.state.Point || point.ok && point.fraction && (!comma.ok || t.delimiter == ',' && !t.state.Comma)
		t.state.Comma = t.state.Comma || comma.ok && comma.fraction && !point.ok && (t.delimiter != ',' || !t.state.Point)
	}
}

func (n number) orNil() []byte {
	if !n.ok {
		return nil
	}
	return n.text
}

// parseNumber reads text with the given decimal mark, appending to an empty dst.
// It refuses what a number would not preserve: leading zeros, the plus sign of
// a telephone number, an integer beyond 64 bits, an exponent beyond a float's.
func parseNumber(dst, text []byte, mark byte) number {
	n := number{text: dst}
	if len(text) > longestNumber {
		return n
	}
	text, plus := bytes.CutPrefix(text, []byte("+"))
	for _, minus := range []string{"-", "\u2212"} {
		if rest, ok := bytes.CutPrefix(text, []byte(minus)); ok && !plus {
			n.text = append(n.text, '-')
			text = rest
			break
		}
	}
	text = n.readWhole(text, mark)
	if is(text, 0, mark) {
		if len(n.text) == 0 || n.text[len(n.text)-1] == '-' {
			n.text = append(n.text, '0')
		}
		n.text = append(n.text, '.')
		text = text[1:]
		n.fraction = true
	} else if is(text, 0, '.') || is(text, 0, '-') || len(text) > 0 && isDigit(text[0]) {
		return n
	}
	n.text = append(n.text, text...)
	if skipNumber(n.text, 0) != len(n.text) {
		return n
	}
	switch {
	case bytes.ContainsAny(text, "eE"):
		value, err := strconv.ParseFloat(string(n.text), 64)
		// A long run of digits with an e in it is more often a hexadecimal id.
		n.ok = err == nil && (value != 0 || n.fraction) && (n.fraction || bytes.ContainsAny(text, "+-") || len(n.text) <= 4)
	case n.fraction:
		n.ok = true
	case len(n.text) > safeDigits:
		_, err := strconv.ParseInt(string(n.text), 10, 64)
		if err != nil {
			_, err = strconv.ParseUint(string(n.text), 10, 64)
		}
		n.ok = err == nil && !plus
	default:
		n.ok = !plus || len(n.text) < phoneDigits
	}
	return n
}

// readWhole appends the digits before the decimal mark, and returns the rest.
func (n *number) readWhole(text []byte, mark byte) []byte {
	digits := skipDigits(text, 0)
	groupable := digits >= 1 && digits <= 3 && text[0] != '0'
	n.text = append(n.text, text[:digits]...)
	text = text[digits:]
	if !groupable || len(text) < 4 {
		return text
	}
	groupMark := ","
	if mark == ',' {
		groupMark = "."
	}
	for _, other := range groupMarks {
		if bytes.HasPrefix(text, []byte(other)) {
			groupMark = other
		}
	}
	for at := len(groupMark); bytes.HasPrefix(text, []byte(groupMark)) && skipDigits(text, at) == at+3; n.groups++ {
		n.text = append(n.text, text[at:at+3]...)
		text = text[at+3:]
		n.groupMark = groupMark
	}
	return text
}

// shortest trims the zeros that end a JSON number's fraction.
func shortest(json []byte) []byte {
	if bytes.IndexByte(json, '.') < 0 || bytes.ContainsAny(json, "eE") {
		return json
	}
	return bytes.TrimSuffix(bytes.TrimRight(json, "0"), []byte("."))
}

// valueOf returns a JSON number as a float.
func valueOf(json []byte) float64 {
	var padded [2 * shortText]byte
	if n := copy(padded[:safeDigits], json); n == len(json) {
		if end, _, value := scanNumber(padded[:], 0, '.'); end == n {
			return value
		}
	}
	value, _ := strconv.ParseFloat(string(json), 64) // parseNumber refuses what is out of range
	return value
}

// noteDisguise warns of text such as (1.50), 12% or $5, which is no number to the stages.
func (t *table) noteDisguise(text []byte, col *column) {
	const message = "%s in column %q is kept as text, since it is not a plain number; if that is right, list the column in text"
	first, last := text[0], text[len(text)-1]
	if first != '(' && first != '$' && first < 0x80 && last != '%' && last != '-' && last != '$' && last < 0x80 || t.told[message] {
		return
	}
	core := bytes.Trim(text, "()%$€£¥- \u00a0")
	plain := len(core) > 0 && len(core) < len(text) && isDigit(core[0]) && len(bytes.TrimLeft(core, "0123456789.,")) == 0
	wide := bytes.HasPrefix(text, []byte("０")[:2]) && len(bytes.Trim(text, "０１２３４５６７８９．，－")) == 0
	if plain || wide {
		t.tell(slog.LevelWarn, message, text, col.name)
	}
}
