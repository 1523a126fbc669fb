package field

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns a string without its quotes and escapes. It is part of v unless
// there were escapes, in which case it is allocated.
func (v Value) Text() ([]byte, bool) {
	if v.Kind() != String {
		return nil, false
	}
	if inner := v[1 : len(v)-1]; !hasEscape(inner) {
		return inner, true
	}
	return v.AppendText(nil), true
}

// AppendText appends a string without its quotes and escapes, or nothing if v is not a string.
func (v Value) AppendText(dst []byte) []byte {
	if v.Kind() != String {
		return dst
	}
	for rest := v[1 : len(v)-1]; len(rest) > 0; {
		n := beforeEscape(rest)
		dst, rest = append(dst, rest[:n]...), rest[n:]
		if len(rest) > 0 {
			r, size := unescape(rest)
			dst, rest = utf8.AppendRune(dst, r), rest[max(size, 1):]
		}
	}
	return dst
}

// Is reports whether v is the string s.
func (v Value) Is(s string) bool {
	if v.Kind() != String {
		return false
	}
	rest := v[1 : len(v)-1]
	if len(rest) <= len(s) { // an escape is longer than what it stands for
		return string(rest) == s && !hasEscape(rest)
	}
	for {
		n := beforeEscape(rest)
		if n == len(rest) {
			return string(rest) == s
		}
		r, size := unescape(rest[n:])
		var room [utf8.UTFMax]byte
		char := utf8.AppendRune(room[:0], r)
		end := n + len(char)
		if end > len(s) || string(rest[:n]) != s[:n] || string(char) != s[n:end] {
			return false
		}
		rest, s = rest[n+max(size, 1):], s[end:]
	}
}

func hasEscape(inner []byte) bool { return beforeEscape(inner) < len(inner) }

// beforeEscape counts the bytes before the first backslash of a string's inside.
func beforeEscape(inner []byte) int {
	at := 0
	for ; at < len(inner) && at+8 <= cap(inner); at += 8 {
		if n := plainBytes(word(inner, at)); n < 8 {
			return min(at+n, len(inner))
		}
	}
	for at < len(inner) && inner[at] != '\\' {
		at++
	}
	return min(at, len(inner))
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that text starts with. Its size is 0 if it is not one.
func unescape(text []byte) (r rune, size int) {
	if len(text) >= 2 && escapes[text[1]] != 0 {
		return rune(escapes[text[1]]), 2
	}
	if r = codeUnit(text); r == invalid {
		return utf8.RuneError, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r != utf8.RuneError {
		return r, 12
	}
	return utf8.RuneError, 6
}

// codeUnit decodes \uXXXX.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return invalid
	}
	var r rune
	for _, c := range text[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return invalid
		}
	}
	return r
}

// AppendString appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for len(text) > 0 {
		n := 0
		for n+8 <= len(text) && word(text, n)&highs == 0 && plainBytes(word(text, n)) == 8 {
			n += 8
		}
		for n < len(text) && text[n]-' ' < utf8.RuneSelf-' ' && text[n] != '"' && text[n] != '\\' {
			n++
		}
		if dst, text = append(dst, text[:n]...), text[n:]; len(text) == 0 {
			break
		}
		r, size := utf8.DecodeRune(text)
		switch text = text[size:]; {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
