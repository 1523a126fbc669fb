package wire

import (
	"encoding/binary"
	"math"
)

// coder appends fields to data or, when reading, takes them from it. Writing never changes a field.
type coder struct {
	data    []byte
	reading bool
	bad     bool
	// lent says that a field points into data, so that its memory cannot be used again.
	lent bool
}

func (c *coder) fail() { c.data, c.bad = nil, true }

func number[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](c *coder, v *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*v))
		return
	}
	u, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail()
		return
	}
	*v, c.data = T(u), c.data[n:]
}

// count is a number that is never negative.
func count(c *coder, v *int) {
	if number(c, v); c.reading && *v < 0 {
		*v = 0
		c.fail()
	}
}

func (c *coder) flag(v *bool) {
	var b byte
	if *v {
		b = 1
	}
	if number(c, &b); c.reading {
		*v = b != 0
	}
}

// float is finite and never negative.
func (c *coder) float(v *float64) {
	bits := math.Float64bits(*v)
	if number(c, &bits); c.reading {
		if *v = math.Float64frombits(bits); !(*v >= 0) || math.IsInf(*v, 0) {
			c.fail()
		}
	}
}

func (c *coder) bytes(v *[]byte) {
	c.borrow(v)
	c.lent = c.lent || len(*v) > 0
}

func (c *coder) borrow(v *[]byte) {
	n := len(*v)
	count(c, &n)
	switch {
	case !c.reading:
		c.data = append(c.data, *v...)
	case n > len(c.data):
		c.fail()
	case n > 0:
		*v, c.data = c.data[:n:n], c.data[n:]
	}
}

func (c *coder) text(v *string) {
	if !c.reading {
		c.data = append(binary.AppendUvarint(c.data, uint64(len(*v))), *v...)
		return
	}
	var b []byte
	c.borrow(&b)
	*v = string(b)
}

// list grows only as items really arrive, so a false count allocates nothing.
func list[T any](c *coder, items *[]T, each func(*T)) {
	n := len(*items)
	count(c, &n)
	for i := 0; i < n && !c.bad; i++ {
		if c.reading {
			var item T
			*items = append(*items, item)
		}
		each(&(*items)[i])
	}
}
