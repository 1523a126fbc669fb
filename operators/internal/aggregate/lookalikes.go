package aggregate

import (
	"strings"
	"unicode"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// maxCompared is how many groups, in all, are searched for keys that look alike.
const maxCompared = 2000

// noteLookalikes warns, once, of two text keys of a window that a reader would take for one.
func (m *merge) noteLookalikes(w *window, out *sdk.Output) {
	if w.groups < 2 || m.compared+w.groups > maxCompared {
		return
	}
	m.compared += w.groups
	seen := map[string]string{}
	for i := range w.groups {
		key := string(m.keyOf(w, m.groups.row(group(m.printer.sorter.Item(i)))))
		loose := looks(key, true)
		other, found := seen[loose]
		seen[loose] = key
		if found && (strings.ContainsFunc(key+other, unicode.IsMark) || looks(key, false) == looks(other, false)) {
			m.compared = maxCompared
			out.Log(sdk.Warn, "the keys "+showKey(other)+" and "+showKey(key)+" are two groups, though they differ only in letter case, "+
				"spaces, a final point or how a letter is encoded; if they are one, group by an expression such as lower(trim(FIELD))")
			return
		}
	}
}

func showKey(key string) string {
	return spelling.Excerpt(field.Value(strings.ReplaceAll(key, string(rune(keySeparator)), ", ")))
}

// looks returns a key without such differences. If loosely, all Latin letters with accents look the same.
func looks(key string, loosely bool) string {
	const fullWidth, accented = '！' - '!', '?'
	var runes []rune
	for _, r := range key {
		switch {
		case unicode.IsSpace(r):
		case r >= '！' && r <= '～':
			runes = append(runes, unicode.ToLower(r-fullWidth))
		case loosely && r >= '\u0300' && r <= '\u036f' && len(runes) > 0:
			runes[len(runes)-1] = accented
		case loosely && r > unicode.MaxASCII && unicode.Is(unicode.Latin, r):
			runes = append(runes, accented)
		default:
			runes = append(runes, unicode.ToLower(r))
		}
	}
	return strings.ReplaceAll(string(runes), `."`, `"`)
}
