// Package fieldpath reads and writes the names of fields, as settings and expressions have them.
package fieldpath

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/sdk/field"
)

// Parse reads a setting that is just a field: names joined by dots, each
// in backquotes if it has a dot of its own.
func Parse(text string) (field.Path, error) {
	var path field.Path
	for rest := strings.TrimSpace(text); ; rest = rest[1:] {
		var name string
		if strings.HasPrefix(rest, "`") {
			var closed bool
			name, rest, closed = CutQuoted(rest)
			if !closed {
				return nil, errors.New("the backquote in " + strconv.Quote(text) + " is not closed")
			}
		} else {
			end := strings.IndexAny(rest+".", ".`")
			name = rest[:end]
			rest = rest[end:]
			if name == "" {
				return nil, notPath(text)
			}
		}
		path = append(path, name)
		if rest == "" {
			return path, nil
		}
		if rest[0] != '.' {
			return nil, notPath(text)
		}
	}
}

func notPath(text string) error {
	return errors.New(strconv.Quote(text) + " is not a field: write a name, a.b for a nested one, or an odd name in backquotes")
}

// CutQuoted splits off the name in backquotes that text starts with. Within
// it, two backquotes stand for one.
func CutQuoted(text string) (name, rest string, closed bool) {
	for rest = text; ; name += "`" {
		var part string
		part, rest, closed = strings.Cut(rest[1:], "`")
		name += part
		if !strings.HasPrefix(rest, "`") {
			return name, rest, closed
		}
	}
}

// IsNameRune reports whether r may be part of a name outside backquotes.
func IsNameRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_' || r == '@' || r == '$'
}

// Format writes path as an expression would.
func Format(path field.Path) string {
	names := make([]string, len(path))
	for i, name := range path {
		odd := strings.ContainsFunc(name, func(r rune) bool { return !IsNameRune(r) })
		if odd || name == "" || i == 0 && name[0]-'0' <= 9 {
			name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		names[i] = name
	}
	return strings.Join(names, ".")
}
