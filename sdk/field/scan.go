package field

// The functions here check JSON. Each takes a position and returns a later one, or invalid.

const (
	invalid = -1
	// maxDepth is how deeply arrays and objects may nest, as in encoding/json.
	maxDepth = 10000
)

func skipSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

// skipValue passes the value at at, which is inside depth arrays and objects.
func skipValue(text []byte, at, depth int) int {
	if at >= len(text) {
		return invalid
	}
	switch text[at] {
	case '"':
		return skipString(text, at)
	case '{':
		return skipContainer(text, at, depth, '}')
	case '[':
		return skipContainer(text, at, depth, ']')
	case 't':
		return skipWord(text, at, "true")
	case 'f':
		return skipWord(text, at, "false")
	case 'n':
		return skipWord(text, at, "null")
	default:
		return skipNumber(text, at)
	}
}

func skipWord(text []byte, at int, want string) int {
	if end := at + len(want); end <= len(text) && string(text[at:end]) == want {
		return end
	}
	return invalid
}

func skipContainer(text []byte, at, depth int, closer byte) int {
	if depth >= maxDepth {
		return invalid
	}
	at, more := enter(text, at, closer)
	for more {
		if closer == '}' {
			if _, at = skipName(text, at); at == invalid {
				return invalid
			}
		}
		at, more = advance(text, skipValue(text, at, depth+1), closer)
	}
	return at
}

// enter passes an opening bracket, to the first element or past the closer.
func enter(text []byte, at int, closer byte) (next int, more bool) {
	if at = skipSpace(text, at+1); at < len(text) && text[at] == closer {
		return at + 1, false
	}
	return at, true
}

// advance goes from the end of an element, or invalid, to the next or past the closer.
func advance(text []byte, at int, closer byte) (next int, more bool) {
	if at == invalid {
		return invalid, false
	}
	switch at = skipSpace(text, at); {
	case at < len(text) && text[at] == ',':
		return skipSpace(text, at+1), true
	case at < len(text) && text[at] == closer:
		return at + 1, false
	default:
		return invalid, false
	}
}

// skipName passes a member's name and colon.
func skipName(text []byte, at int) (nameEnd, value int) {
	if at >= len(text) || text[at] != '"' {
		return invalid, invalid
	}
	if nameEnd = skipString(text, at); nameEnd == invalid {
		return invalid, invalid
	}
	if at = skipSpace(text, nameEnd); at >= len(text) || text[at] != ':' {
		return invalid, invalid
	}
	return nameEnd, skipSpace(text, at+1)
}

func skipString(text []byte, at int) int {
	for at++; at < len(text); {
		if at+16 < len(text) {
			n := plainBytes(word(text, at))
			at += n + n>>3*plainBytes(word(text, at+8))
		}
		switch c := text[at]; {
		case c == '"':
			return at + 1
		case c == '\\':
			_, size := unescape(text[at:])
			if size == 0 {
				return invalid
			}
			at += size
		case c < ' ':
			return invalid
		default:
			at++
		}
	}
	return invalid
}

func skipNumber(text []byte, at int) int {
	if text[at] == '-' {
		at++
	}
	if at < len(text) && text[at] == '0' {
		at++
	} else if at = skipDigits(text, at); at == invalid {
		return invalid
	}
	if at < len(text) && text[at] == '.' {
		if at = skipDigits(text, at+1); at == invalid {
			return invalid
		}
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		if at++; at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		return skipDigits(text, at)
	}
	return at
}

// skipDigits passes one digit or more.
func skipDigits(text []byte, start int) int {
	at := start
	if at+16 <= len(text) {
		n := digitBytes(word(text, at))
		at += n + n>>3*digitBytes(word(text, at+8))
	}
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}
