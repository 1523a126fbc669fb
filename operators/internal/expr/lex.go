package expr

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/sdk/field"
)

// token is a symbol, a constant, a field or, with none of them, the end. A
// plain name is both a field and, in lower case, a symbol.
type token struct {
	start, end int
	symbol     string // an operator or a keyword, in its usual spelling
	constant   field.Value
	path       field.Path
	members    field.Path // after the symbol "."
}

// symbols lists each spelling and its meaning, longest first.
var symbols = [][2]string{
	{"==", "=="}, {"!=", "!="}, {"<>", "!="}, {"<=", "<="}, {">=", ">="}, {"&&", "and"}, {"||", "or"},
	{"=", "=="}, {"<", "<"}, {">", ">"}, {"!", "not"}, {"(", "("}, {")", ")"}, {"[", "["}, {"]", "]"}, {",", ","},
	{"+", "+"}, {"-", "-"}, {"*", "*"}, {"/", "/"}, {"%", "%"},
}

const oddNameHint = "put an odd field name in backquotes, as in `PM2.5`"

// syntaxError says what is wrong at a byte offset of source.
func syntaxError(source string, at int, problem string) error {
	column := utf8.RuneCountInString(source[:at]) + 1
	return errors.New("column " + strconv.Itoa(column) + " of " + strconv.Quote(source) + ": " + problem)
}

func lex(source string) ([]token, error) {
	var tokens []token
	for rest := source; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		start := len(source) - len(rest)
		if rest == "" {
			return append(tokens, token{start: start, end: start}), nil
		}
		t, after, problem := lexToken(rest)
		if problem != "" {
			return nil, syntaxError(source, start, problem)
		}
		rest = after
		t.start = start
		t.end = len(source) - len(rest)
		tokens = append(tokens, t)
	}
}

func lexToken(text string) (t token, rest, problem string) {
	switch r, _ := utf8.DecodeRuneInString(text); {
	case r == '"' || r == '\'':
		return lexString(text)
	case text[0]-'0' <= 9 || r == '.' && len(text) > 1 && text[1]-'0' <= 9:
		return lexNumber(text)
	case r == '.':
		t, rest, problem = lexPath(text[1:])
		return token{symbol: ".", members: t.path}, rest, problem
	case r == '`' || fieldpath.IsNameRune(r):
		return lexName(text)
	default:
		for _, s := range symbols {
			if rest, found := strings.CutPrefix(text, s[0]); found {
				return token{symbol: s[1]}, rest, ""
			}
		}
		return t, "", "unexpected " + strconv.QuoteRune(r) + "; " + oddNameHint
	}
}

// lexString takes JSON's escapes, and \', between either kind of quote.
func lexString(text string) (t token, rest, problem string) {
	json := []byte{'"'}
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == text[0]:
			if t.constant = field.Parse(append(json, '"')); t.constant == nil {
				problem = `this text has an unknown escape or a control character; write a backslash as \\`
			}
			return t, text[i+1:], problem
		case c == '"':
			json = append(json, '\\', c)
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\'' {
				json = append(json, c)
			}
			json = append(json, text[i])
		default:
			json = append(json, c)
		}
	}
	return t, "", "this quote is not closed"
}

func lexNumber(text string) (t token, rest, problem string) {
	end := 1
	for end < len(text) {
		c := text[end]
		sign := (c == '-' || c == '+') && text[end-1]|0x20 == 'e'
		if !sign && c != '.' && (c >= utf8.RuneSelf || !fieldpath.IsNameRune(rune(c))) {
			break
		}
		end++
	}
	number := text[:end]
	if number[0] == '.' {
		number = "0" + number
	}
	if t.constant = field.Parse([]byte(number)); t.constant == nil {
		problem = text[:end] + " is not a number; put text in quotes, and an odd field name in backquotes"
	}
	return t, text[end:], problem
}

func lexPath(text string) (t token, rest, problem string) {
	for rest = text; ; rest = rest[1:] {
		var name string
		if strings.HasPrefix(rest, "`") {
			var closed bool
			if name, rest, closed = fieldpath.CutQuoted(rest); !closed {
				return t, "", "this backquote is not closed"
			}
		} else {
			after := strings.TrimLeftFunc(rest, fieldpath.IsNameRune)
			if name, rest = rest[:len(rest)-len(after)], after; name == "" {
				return t, "", "a name must follow the dot; " + oddNameHint
			}
		}
		if t.path = append(t.path, name); !strings.HasPrefix(rest, ".") {
			return t, rest, ""
		}
	}
}

func lexName(text string) (t token, rest, problem string) {
	t, rest, problem = lexPath(text)
	if problem != "" {
		return t, rest, problem
	}
	switch word := text[:len(text)-len(rest)]; {
	case slices.Contains([]string{"and", "or", "not", "in"}, strings.ToLower(word)):
		return token{symbol: strings.ToLower(word)}, rest, ""
	case word == "true" || word == "false" || word == "null":
		return token{symbol: word, constant: field.Value(word)}, rest, ""
	case len(t.path) == 1 && word[0] != '`':
		t.symbol = strings.ToLower(word)
		return t, rest, ""
	default:
		return t, rest, ""
	}
}
