package field

// gapDepth is how deep a shape follows objects. A gap is matched as if it lay
// that deep, so that a record near the limit on depth gets a full parse.
const gapDepth = 16

// learner parses a record in full, finding its fields and its shape.
type learner struct {
	reader *Reader
	shape  *shape
	text   []byte // with padding beyond its length
	fixed  int    // where the fixed text since the last gap starts
	// irregular is set when no shape can say where the fields are.
	irregular bool
}

// learn makes s the shape of text, and reports whether text is JSON.
func (r *Reader) learn(s *shape, text []byte) bool {
	s.steps = s.steps[:0]
	clear(s.spans)
	l := learner{reader: r, shape: s, text: text}
	end := l.value(skipSpace(text, 0), &r.root, 0)
	if end == invalid || skipSpace(text, end) != len(text) {
		s.steps = s.steps[:0]
		clear(s.spans)
		return false
	}
	s.add(text[l.fixed:], noGap, 0)
	if l.irregular || len(s.steps) > maxSteps {
		s.steps = s.steps[:0]
	}
	return true
}

// value parses the value at start and returns its end. n is nil off the paths.
func (l *learner) value(start int, n *node, depth int) int {
	if start >= len(l.text) {
		return invalid
	}
	slot, parent := 0, false
	if n != nil {
		slot, parent = n.slot, len(n.children) > 0
		if parent {
			l.forget(n)
		}
	}
	var end int
	if l.text[start] == '{' && (parent || slot == 0 && depth < gapDepth) {
		end = l.object(start, n, depth)
		l.irregular = l.irregular || slot != 0 || depth >= gapDepth
	} else if end = skipValue(l.text, start, depth); end != invalid && !parent {
		// What stands in place of a parent stays fixed text: a gap would hide an object.
		l.shape.add(l.text[l.fixed:start], gapFor(l.text[start]), slot)
		l.fixed = end
	} else {
		l.irregular = l.irregular || slot != 0
	}
	if end != invalid {
		l.shape.spans[slot] = span{start, end}
	}
	return end
}

// forget drops the fields found in an earlier member with n's name.
func (l *learner) forget(n *node) {
	for i := range n.children {
		child := &n.children[i]
		if found := &l.shape.spans[child.slot]; child.slot != 0 && found.end != 0 {
			*found, l.irregular = span{}, true
		}
		l.forget(child)
	}
}

func (l *learner) object(at int, n *node, depth int) int {
	at, more := enter(l.text, at, '}')
	for more {
		nameEnd, start := skipName(l.text, at)
		if start == invalid {
			return invalid
		}
		var child *node
		if n != nil {
			child = n.child(l.unquote(l.text[at:nameEnd]))
		}
		at, more = advance(l.text, l.value(start, child, depth+1), '}')
	}
	return at
}

func (l *learner) unquote(name Value) []byte {
	if inner := name[1 : len(name)-1]; !hasEscape(inner) {
		return inner
	}
	l.reader.name = name.AppendText(l.reader.name[:0])
	return l.reader.name
}

func gapFor(first byte) gap {
	switch kinds[first] {
	case String:
		return stringGap
	case Number, Null: // a null most often stands for a missing number
		return numberGap
	default:
		return otherGap
	}
}
