package aggregate

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/sdk"
)

// maxCompared is how many groups, in all, are searched for keys that look alike.
const maxCompared = 2000

// lookalikes is the search for two text keys of a window that a reader would take for one.
type lookalikes struct {
	compared int
	seen     keys.Table // the keys' looks
	groups   []group    // by number in seen
	look     []byte
}

// noteLookalikes warns of one such pair. The window must just have been sorted.
func (m *merge) noteLookalikes(w *window, out *sdk.Output) {
	l := &m.lookalikes
	if w.groups < 2 || l.compared+w.groups > maxCompared {
		return
	}
	l.compared += w.groups
	l.seen.Reset()
	l.groups = l.groups[:0]
	for i := range w.groups {
		id := group(m.printer.sorter.Item(i))
		l.look = appendLook(l.look[:0], m.keyOf(w, m.groups.row(id)), true)
		number, added := l.seen.Find(l.look, 0)
		if added {
			l.groups = append(l.groups, id)
			continue
		}
		a := bytes.Clone(m.keyOf(w, m.groups.row(l.groups[number])))
		b := m.keyOf(w, m.groups.row(id))
		if bytes.ContainsFunc(a, isAccent) || bytes.ContainsFunc(b, isAccent) || bytes.Equal(appendLook(nil, a, false), appendLook(nil, b, false)) {
			l.compared = maxCompared
			out.Log(sdk.Warn, "the keys "+showKey(a)+" and "+showKey(b)+" are two groups, though they differ only in letter case, "+
				"spaces, a final point or how a letter is encoded; if they are one, group by an expression such as lower(trim(FIELD))")
			return
		}
	}
}

func showKey(key []byte) string {
	return spelling.Excerpt(bytes.ReplaceAll(key, []byte{keySeparator}, []byte(", ")))
}

// isAccent reports whether r combines with the letter before it.
func isAccent(r rune) bool { return r >= '\u0300' && r <= '\u036f' }

// appendLook appends a key without such differences. If loosely, all Latin letters with accents look the same.
func appendLook(dst, key []byte, loosely bool) []byte {
	const fullWidth, accented = '！' - '!', '?'
	for len(key) > 0 {
		r, size := utf8.DecodeRune(key)
		key = key[size:]
		switch {
		case unicode.IsSpace(r) || r == '.' && bytes.HasPrefix(key, []byte(`"`)):
		case r >= '！' && r <= '～':
			dst = utf8.AppendRune(dst, unicode.ToLower(r-fullWidth))
		case loosely && isAccent(r) && len(dst) > 0:
			dst[len(dst)-1] = accented
		case loosely && r > unicode.MaxASCII && unicode.Is(unicode.Latin, r):
			dst = append(dst, accented)
		default:
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}
