package field

// gapDepth is how deep a shape follows objects. A gap is matched as if it lay
// that deep, so that a record near the limit on depth gets a full parse.
const gapDepth = 16

// learner parses a record in full, finding its fields and its shape.
type learner struct {
	reader *Reader
	steps  []step
	text   []byte // with padding beyond its length
	fixed  int    // where the fixed text since the last gap starts
	// irregular is set when no shape can say where the fields are.
	irregular bool
}

// learn appends the shape of text to steps, if it has one, and reports whether text is JSON.
func (r *Reader) learn(steps []step, text []byte) (shape []step, valid bool) {
	clear(r.found)
	r.gaps = r.gaps[:0]
	l := learner{reader: r, steps: steps, text: text}
	end := l.value(skipSpace(text, 0), &r.root, 0)
	if end == invalid || skipSpace(text, end) != len(text) {
		clear(r.found)
		return l.steps[:0], false
	}
	l.addSteps(len(text), last)
	l.substitute()
	if l.irregular {
		return l.steps[:0], true
	}
	return l.steps, true
}

// addSteps adds the fixed text up to end, and what follows it.
func (l *learner) addSteps(end int, then sequel) {
	for ; end-l.fixed > stepText && len(l.steps) < maxSteps; l.fixed += stepText {
		l.steps = append(l.steps, newStep(l.text[l.fixed:l.fixed+stepText], moreText))
	}
	if end == l.fixed || len(l.steps) >= maxSteps {
		l.irregular = true
		return
	}
	if len(l.reader.aliases) > 0 {
		l.reader.gaps = append(l.reader.gaps, gapAt{step: len(l.steps), start: end})
	}
	l.steps = append(l.steps, newStep(l.text[l.fixed:end], then))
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
		l.addSteps(start, gap+sequel(slot))
		l.fixed = end
	} else {
		l.irregular = l.irregular || slot != 0
	}
	if end != invalid && slot != 0 {
		l.override(slot - 1)
		l.reader.found[slot-1].Span = SpanOf(start, end)
	}
	return end
}

// forget drops the fields found in an earlier member with n's name.
func (l *learner) forget(n *node) {
	for i := range n.children {
		child := &n.children[i]
		if child.slot != 0 {
			l.override(child.slot - 1)
		}
		l.forget(child)
	}
}

// override drops what was found at a path, if anything was, since a later member has the same name.
func (l *learner) override(path int) {
	if found := &l.reader.found[path]; found.Span != 0 {
		l.reader.overridden = append(l.reader.overridden, Overridden{Path: path, Span: found.Span})
		found.Span = 0
		l.irregular = true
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
