package field

import "iter"

// Value is the JSON text of a value, exactly as the record has it, or empty if
// the field is missing. It points into the record: copy it to keep it, and
// never append to it. Its methods take the text to be valid.
type Value []byte

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

var kinds = [256]Kind{
	'n': Null, 't': Bool, 'f': Bool, '"': String, '[': Array, '{': Object, '-': Number,
	'0': Number, '1': Number, '2': Number, '3': Number, '4': Number,
	'5': Number, '6': Number, '7': Number, '8': Number, '9': Number,
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Missing
	}
	return kinds[v[0]]
}

// Bool returns v if it is true or false.
func (v Value) Bool() (value, ok bool) {
	ok = v.Kind() == Bool
	return ok && v[0] == 't', ok
}

// Members yields the name and value of each member of an object, in order.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		if v.Kind() != Object {
			return
		}
		for at, more := enter(v, 0, '}'); more; {
			nameEnd, start := skipName(v, at)
			end := skipValue(v, start, 0)
			if !yield(v[at:nameEnd], v[start:end]) {
				return
			}
			at, more = advance(v, end, '}')
		}
	}
}

// Elements yields each element of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for at, more := enter(v, 0, ']'); more; {
			end := skipValue(v, at, 0)
			if !yield(v[at:end]) {
				return
			}
			at, more = advance(v, end, ']')
		}
	}
}
