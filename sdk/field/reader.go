// Package field reads fields of JSON records without allocating.
//
//	var reader = field.NewReader(field.Path{"station"}, field.Path{"air", "CO"})
//
//	func process(record []byte, out *sdk.Output) error {
//		if err := reader.Read(record); err != nil {
//			return err
//		}
//		if co, ok := reader.Value(1).Float(); ok && co > 1000 {
//			out.Emit(reader.Value(0))
//		}
//		return nil
//	}
//
// It accepts exactly the JSON that encoding/json does, and checks the whole
// record, not only the fields asked for. Names are matched by letter case, and
// of two members with one name the last counts.
package field

import "errors"

// ErrInvalid is returned for a record that is not JSON.
var ErrInvalid = errors.New("the record is not valid JSON")

// Path names a field: a member of the record, then a member of that, and so on.
type Path []string

// Reader finds a fixed set of fields in one record after another. It remembers
// how recent records were laid out, which makes it fastest on the records of
// one writer. It is not safe for concurrent use.
type Reader struct {
	text    []byte // the record, with padding
	spans   []span // where the fields are in text, by slot
	slots   []int  // the slot of each path
	root    node
	shapes  [shapeCount]shape
	current *shape // the shape of the last record
	oldest  int    // the shape to forget next
	scratch []byte // holds a record that has to be copied to be padded
	name    []byte // holds a name that has to be unescaped
}

type span struct{ start, end int }

// node is a name in the tree of paths.
type node struct {
	name     string
	slot     int // 0, where nobody looks, unless a path ends here
	children []node
}

// NewReader returns a reader of the given fields. An empty path is the record itself.
func NewReader(paths ...Path) *Reader {
	r := &Reader{slots: make([]int, len(paths))}
	for i, path := range paths {
		n := &r.root
		for _, name := range path {
			if n.child(bytesOf(name)) == nil {
				n.children = append(n.children, node{name: name})
			}
			n = n.child(bytesOf(name))
		}
		if n.slot == 0 {
			n.slot = i + 1
		}
		r.slots[i] = n.slot
	}
	for i := range r.shapes {
		r.shapes[i].spans = make([]span, len(paths)+1)
	}
	r.current = &r.shapes[0]
	r.spans = r.current.spans
	return r
}

func (n *node) child(name []byte) *node {
	for i := range n.children {
		if n.children[i].name == string(name) {
			return &n.children[i]
		}
	}
	return nil
}

// Value returns the field at the i-th path given to NewReader, in the record
// last read. It is valid until the next Read, and as long as the record is.
func (r *Reader) Value(i int) Value {
	s := r.spans[r.slots[i]]
	return r.text[s.start:s.end]
}

// reread handles a record that does not have the shape of the one before.
func (r *Reader) reread(size int) error {
	for i := range r.shapes {
		if s := &r.shapes[i]; s != r.current && s.match(r.text, size) {
			r.current, r.spans = s, s.spans
			return nil
		}
	}
	s := &r.shapes[r.oldest]
	r.current, r.spans = s, s.spans
	if !r.learn(s, r.text[:size]) {
		return ErrInvalid
	}
	r.oldest = (r.oldest + 1) % shapeCount
	return nil
}

// Read checks that record is JSON and finds its fields. After an error they are all missing.
func (r *Reader) Read(record []byte) error {
	text := padInPlace(record)
	if text == nil {
		text = r.padCopy(record)
	}
	r.text = text
	if r.current.match(text, len(record)) {
		return nil
	}
	return r.reread(len(record))
}

func (r *Reader) padCopy(record []byte) []byte {
	var zeros [padding]byte
	r.scratch = append(append(r.scratch[:0], record...), zeros[:]...)
	return r.scratch
}

// Get returns one field of record. It is missing if record is not JSON.
// A Reader is several times faster.
func Get(record []byte, path ...string) Value {
	v := Parse(record)
	for _, name := range path {
		var found Value
		for key, member := range v.Members() {
			if key.Is(name) {
				found = member
			}
		}
		v = found
	}
	return v
}

// Parse returns text as a value, which is missing if text is not JSON.
func Parse(text []byte) Value {
	start := skipSpace(text, 0)
	end := skipValue(text, start, 0)
	if end == invalid || skipSpace(text, end) != len(text) {
		return nil
	}
	return text[start:end]
}
