package rewrite

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// reader decodes the binary format. Its first error sticks, and every later
// read returns zero, so callers check once, at the end of a loop or section.
type reader struct {
	data []byte
	pos  int
	end  int // of the section or function being read
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("at byte %d: %w", r.pos, fmt.Errorf(format, args...))
	}
	r.pos = r.end
}

func (r *reader) malformed(format string, args ...any) {
	r.fail(format+": the module is damaged or cut short; build or copy it again", args...)
}

func (r *reader) unsupported(feature string) {
	r.fail("the module uses %s, which WebAssembly 2.0 lacks; build it with that feature off", feature)
}

func (r *reader) limit(what string, n, most uint64) {
	if n > most {
		r.fail("%d %s, over the limit of %d; make the module smaller", n, what, most)
	}
}

func (r *reader) more() bool { return r.err == nil && r.pos < r.end }

func (r *reader) peek() byte {
	if !r.more() {
		return 0
	}
	return r.data[r.pos]
}

func (r *reader) byte() byte {
	if !r.more() {
		r.malformed("unexpected end")
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

func (r *reader) bytes(n uint32) []byte {
	if r.err != nil || int64(n) > int64(r.end-r.pos) {
		r.malformed("%d bytes are declared but %d remain", n, r.end-r.pos)
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// sized runs read on the part that a length precedes, all of which it must consume.
func (r *reader) sized(read func()) {
	size := len(r.bytes(r.u32()))
	if r.err != nil {
		return
	}
	outer := r.end
	r.pos, r.end = r.pos-size, r.pos
	read()
	if r.more() {
		r.malformed("%d bytes are left over", r.end-r.pos)
	}
	r.end = outer
}

func (r *reader) u32() uint32 {
	var value uint64
	for shift := 0; shift < 35; shift += 7 {
		b := r.byte()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 && value>>32 == 0 {
			return uint32(value)
		}
	}
	r.malformed("integer too large")
	return 0
}

func (r *reader) signed(bits int) int64 {
	var value int64
	for shift := 0; shift < bits; shift += 7 {
		b := r.byte()
		value |= int64(b&0x7f) << shift
		if b >= 0x80 {
			continue
		}
		if spare := 64 - shift - 7; spare > 0 {
			value = value << spare >> spare
		} else if b != 0 && b != 0x7f {
			break
		}
		if sign := value >> (bits - 1); sign == 0 || sign == -1 {
			return value
		}
		break
	}
	r.malformed("integer too large")
	return 0
}

// count reads the length of a vector, each item of which takes at least a byte.
func (r *reader) count(what string, most uint64) uint32 {
	n := r.u32()
	if int64(n) > int64(r.end-r.pos) {
		r.malformed("%d %s are declared in %d bytes", n, what, r.end-r.pos)
	}
	if r.limit(what, uint64(n), most); r.err != nil {
		return 0
	}
	return n
}

// index reads an index into a space of n items. What the rewriter adds lies
// past the end of each space, so this check is what keeps it out of reach.
func (r *reader) index(what string, n int) uint32 {
	i := r.u32()
	if int64(i) >= int64(n) {
		r.malformed("%s %d does not exist", what, i)
		return 0
	}
	return i
}

func (r *reader) name() string {
	name := r.bytes(r.u32())
	if !utf8.Valid(name) {
		r.malformed("a name is not UTF-8")
	}
	return string(name)
}

func (r *reader) valueType() byte {
	t := r.byte()
	switch {
	case t >= typeV128 && t <= typeI32, isReference(t):
	case t == 0x69 || t == 0x74:
		r.unsupported(featureExceptions)
	case t == 0x63 || t == 0x64:
		r.unsupported(featureTypedReferences)
	case t >= 0x6a && t <= 0x78:
		r.unsupported(featureGC)
	default:
		r.malformed("unknown type %#x", t)
	}
	return t
}

func (r *reader) referenceType() byte {
	t := r.valueType()
	if !isReference(t) {
		r.malformed("type %#x is not a reference", t)
	}
	return t
}

// code is output in the binary format. Numbers are always written in their
// shortest form, which leaves the compiler no other way to read them.
type code []byte

func (c code) op(bytes ...byte) code { return append(c, bytes...) }

func (c code) u32(n uint32) code { return binary.AppendUvarint(c, uint64(n)) }

// with appends an instruction and its index.
func (c code) with(op byte, index uint32) code { return append(c, op).u32(index) }

// access appends a load or a store that promises no alignment.
func (c code) access(op byte, offset uint32) code { return append(c, op, 0).u32(offset) }

func (c code) i32(n int) code { return append(c, opI32Const).signed(int64(n)) }

func (c code) signed(n int64) code {
	for ; n < -64 || n > 63; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}

func (c code) sized(content []byte) code { return append(c.u32(uint32(len(content))), content...) }

func (c code) name(name string) code { return append(c.u32(uint32(len(name))), name...) }

// vector is the content of a section under construction.
type vector struct {
	n     uint32
	items code
}

// add appends an item and returns its position.
func (v *vector) add(item code) uint32 {
	v.items = append(v.items, item...)
	v.n++
	return v.n - 1
}

func (v *vector) encode() code { return append(code{}.u32(v.n), v.items...) }
