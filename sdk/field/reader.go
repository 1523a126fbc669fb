// Package field reads fields of JSON records without allocating.
//
//	var reader = field.NewReader(field.Path{"station"}, field.Path{"air", "CO"})
//
//	func process(record []byte, out *sdk.Output) error {
//		if err := reader.Read(record); err != nil {
//			return err
//		}
//		if co, ok := reader.Float(1); ok && co > 1000 {
//			out.Emit(reader.Value(0))
//		}
//		return nil
//	}
//
// It accepts exactly the JSON that encoding/json does, and checks the whole
// record, not only the fields asked for. Names are matched by letter case, and
// of two members with one name the last counts.
//
// With the build tag weirasm, a Wasm build uses assembly for the usual record.
package field

import (
	"errors"
	"unsafe"
)

// ErrInvalid is returned for a record that is not JSON.
var ErrInvalid = errors.New("the record is not valid JSON")

// Path names a field: a member of the record, then a member of that, and so on.
type Path []string

// Reader finds a fixed set of fields in one record after another. It remembers
// how recent records were laid out, which makes it fastest on the records of
// one writer. It is not safe for concurrent use.
type Reader struct {
	text  padded // the record
	found []Cell // by path
	steps []step // of the shape that quick tries

	root       node
	repeats    [][2]int // a path's index, and that of an equal one before it
	shapes     [shapeCount][]step
	oldest     int    // the shape to forget next
	scratch    []byte // holds a record that has to be copied to be padded
	aliases    []alias
	overridden []Overridden
	gaps       []gapAt // of the record being learnt, if there are aliases
	whole      [1]Span // of the record
	name       []byte  // holds a name that has to be unescaped
}

// node is a name in the tree of paths.
type node struct {
	name     string
	slot     int // one more than the index of the path that ends here, or 0
	children []node
}

// NewReader returns a reader of the given fields. An empty path is the record itself.
func NewReader(paths ...Path) *Reader {
	r := &Reader{found: make([]Cell, len(paths))}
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
		} else {
			r.repeats = append(r.repeats, [2]int{i, n.slot - 1})
		}
	}
	r.text = r.padCopy(nil)
	r.decode()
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

// Read checks that record is JSON and finds its fields. After an error they are all missing.
func (r *Reader) Read(record []byte) error {
	if r.text = paddedOf(record); !readablePast(record) {
		r.text = r.padCopy(record)
	}
	r.overridden = r.overridden[:0]
	r.whole[0] = SpanOf(0, len(record))
	if quick(r, r.whole[:], unsafe.SliceData(r.found), unsafe.Sizeof(Cell{})) == 1 {
		return nil
	}
	return r.reread(len(record))
}

// Value returns the field at the i-th path given to NewReader, in the record
// last read. It is valid until the next Read, and as long as the record is.
func (r *Reader) Value(i int) Value {
	s := r.found[i].Span
	return r.text.bytes[s>>32 : uint32(s) : uint32(s)+spare]
}

// Decimal is r.Value(i).Decimal(), which Read has already worked out.
func (r *Reader) Decimal(i int) (digits int64, scale int, ok bool) {
	f := &r.found[i]
	return f.Digits, int(f.Form), f.Form >= 0
}

// Float is r.Value(i).Float(), but faster.
func (r *Reader) Float(i int) (float64, bool) {
	if f := &r.found[i]; f.Form >= 0 && uint64(f.Digits+1<<53) <= 1<<54 {
		return float64(f.Digits) / floatPowers[f.Form&31], true
	}
	return r.Value(i).Float()
}

// reread handles a record that quick does not.
func (r *Reader) reread(size int) error {
	if len(r.repeats) == 0 && r.quickInAnotherShape(size) {
		return nil
	}
	text := r.text.bytes[: size : size+Padding]
	shape, valid := r.findShape(text)
	if r.steps = shape; len(r.repeats) > 0 {
		r.steps = nil // only decode fills in repeats
	}
	r.decode()
	if !valid {
		return ErrInvalid
	}
	return nil
}

// quickInAnotherShape serves inputs that mix kinds of record.
func (r *Reader) quickInAnotherShape(size int) bool {
	tried := unsafe.SliceData(r.steps)
	r.whole[0] = SpanOf(0, size)
	for _, shape := range r.shapes {
		if len(shape) == 0 || &shape[0] == tried {
			continue
		}
		r.steps = shape
		fill(r.found, Cell{Form: FormMissing})
		if quick(r, r.whole[:], unsafe.SliceData(r.found), unsafe.Sizeof(Cell{})) == 1 {
			return true
		}
	}
	return false
}

// findShape sets the spans of text's fields.
func (r *Reader) findShape(text []byte) (shape []step, valid bool) {
	for _, shape := range r.shapes {
		if r.match(shape, text) {
			return shape, true
		}
	}
	oldest := &r.shapes[r.oldest]
	if *oldest, valid = r.learn((*oldest)[:0], text); len(*oldest) > 0 {
		r.oldest = (r.oldest + 1) % shapeCount
	}
	return *oldest, valid
}

// decode completes found from its spans.
func (r *Reader) decode() {
	for _, pair := range r.repeats {
		r.found[pair[0]] = r.found[pair[1]]
	}
	for i := range r.found {
		r.found[i] = CellOf(r.Value(i), r.found[i].Span.Start())
	}
}

func (r *Reader) padCopy(record []byte) padded {
	var zeros [Padding]byte
	r.scratch = append(append(r.scratch[:0], record...), zeros[:]...)
	return paddedOf(r.scratch)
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
