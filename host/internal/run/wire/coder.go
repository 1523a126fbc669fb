package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// coder appends fields to data or, when reading, takes them from it. Writing never changes a field.
// Reading leaves a field at zero if its section has ended, as it has when the writer is older.
type coder struct {
	data    []byte
	reading bool
	bad     bool
}

func (c *coder) fail() {
	c.data = nil
	c.bad = true
}

func number[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](c *coder, v *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*v))
		return
	}
	if len(c.data) == 0 {
		return
	}
	u, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail()
		return
	}
	*v = T(u)
	c.data = c.data[n:]
}

// count is a number that is never negative.
func count(c *coder, v *int) {
	number(c, v)
	if c.reading && *v < 0 {
		*v = 0
		c.fail()
	}
}

func (c *coder) flag(v *bool) {
	var b byte
	if *v {
		b = 1
	}
	number(c, &b)
	if c.reading {
		*v = b != 0
	}
}

// float is finite and never negative. Its bytes are reversed, which makes round numbers short.
func (c *coder) float(v *float64) {
	reversed := bits.ReverseBytes64(math.Float64bits(*v))
	number(c, &reversed)
	if !c.reading {
		return
	}
	*v = math.Float64frombits(bits.ReverseBytes64(reversed))
	if !(*v >= 0) || math.IsInf(*v, 0) {
		c.fail()
	}
}

// bytes are copied when they are read, since the frame's memory is used again.
func (c *coder) bytes(v *[]byte) {
	if !c.reading {
		c.data = append(binary.AppendUvarint(c.data, uint64(len(*v))), *v...)
	} else if b := c.take(); len(b) > 0 {
		*v = bytes.Clone(b)
	}
}

func (c *coder) text(v *string) {
	if c.reading {
		*v = string(c.take())
	} else {
		c.data = append(binary.AppendUvarint(c.data, uint64(len(*v))), *v...)
	}
}

// take reads a length, and returns that many bytes.
func (c *coder) take() []byte {
	var n int
	count(c, &n)
	if n > len(c.data) {
		c.fail()
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

// section puts a length before some fields, so that a reader can skip those at the end that it does not know.
func (c *coder) section(fields func()) {
	if c.reading {
		inside := c.take()
		rest := c.data
		c.data = inside
		fields()
		c.data = rest
		return
	}
	start := len(c.data)
	fields()
	var length [binary.MaxVarintLen64]byte
	c.data = slices.Insert(c.data, start, binary.AppendUvarint(length[:0], uint64(len(c.data)-start))...)
}

// list is a count and a section for each item. It grows only as items really arrive, so a false count allocates nothing.
func list[T any](c *coder, items *[]T, each func(*T)) {
	n := len(*items)
	count(c, &n)
	for i := 0; i < n && !c.bad; i++ {
		if c.reading {
			if len(c.data) == 0 {
				c.fail()
				return
			}
			var item T
			*items = append(*items, item)
		}
		c.section(func() { each(&(*items)[i]) })
	}
}
