package mqtt

import (
	"hash/crc32"
	"math/bits"
	"slices"
	"strings"
)

// filter is the levels of a topic filter.
type filter []string

func parseFilter(text string) filter { return strings.Split(text, "/") }

func (f filter) String() string { return strings.Join(f, "/") }

// isSpecial reports whether the broker gives f a meaning of its own, as it does $share/GROUP/TOPIC.
func (f filter) isSpecial() bool { return strings.HasPrefix(f[0], "$") && f[0] != "$SYS" }

// overlaps reports whether some topic matches both. A topic is a filter that only it matches.
func (f filter) overlaps(g filter) bool {
	if f[0] != g[0] && (strings.HasPrefix(f[0], "$") || strings.HasPrefix(g[0], "$")) {
		return false
	}
	for i := range max(len(f), len(g)) {
		switch {
		case i < len(f) && f[i] == "#", i < len(g) && g[i] == "#":
			return true
		case i >= len(f), i >= len(g), f[i] != g[i] && f[i] != "+" && g[i] != "+":
			return false
		}
	}
	return true
}

// join returns the narrowest filter that matches all that two overlapping ones do.
func (f filter) join(g filter) (joined filter) {
	for i := range max(len(f), len(g)) {
		switch {
		case i >= len(f) || i >= len(g) || f[i] == "#" || g[i] == "#":
			return append(joined, "#")
		case f[i] == g[i]:
			joined = append(joined, f[i])
		default:
			joined = append(joined, "+")
		}
	}
	return joined
}

type filters []filter

func (fs filters) has(f filter) bool {
	return slices.ContainsFunc(fs, func(g filter) bool { return slices.Equal(f, g) })
}

// match takes a special filter to match any topic, since only the broker knows.
func (fs filters) match(topic filter) bool {
	return slices.ContainsFunc(fs, func(f filter) bool {
		if len(f) > 2 && f[0] == "$share" {
			return f[2:].overlaps(topic)
		}
		return f.isSpecial() || f.overlaps(topic)
	})
}

// disjoint returns filters that match all that these do, and no topic twice. A broker may send a copy for each match.
func (fs filters) disjoint() (cover filters) {
	for _, f := range fs {
		for !f.isSpecial() {
			i := slices.IndexFunc(cover, f.overlaps)
			if i < 0 {
				break
			}
			f = f.join(cover[i])
			cover = slices.Delete(cover, i, i+1)
		}
		if !cover.has(f) {
			cover = append(cover, f)
		}
	}
	return cover
}

// A subscription identifier has 28 bits. From the top, Weir's are: a 1, a bit for each level that is
// set if it is +, a bit that is set if # follows, and a checksum of the filter. With a message's topic
// that gives the filter back, so a session can be rid of subscriptions that nothing else remembers.
const (
	checksumBits = 8
	maxIDLevels  = 28 - 2 - checksumBits
)

// id returns 0 for a filter that can have none.
func (f filter) id() int {
	levels, rest := f, 0
	if f[len(f)-1] == "#" {
		levels = f[:len(f)-1]
		rest = 1
	}
	if f.isSpecial() || len(levels) > maxIDLevels {
		return 0
	}
	shape := 1
	for _, level := range levels {
		shape <<= 1
		if level == "+" {
			shape |= 1
		}
	}
	return (shape<<1|rest)<<checksumBits | int(crc32.ChecksumIEEE([]byte(f.String()))%(1<<checksumBits))
}

// filterOf returns the filter with an id that matches a topic, or nil.
func filterOf(id int, topic filter) filter {
	shape := uint(id) >> (checksumBits + 1)
	levels := bits.Len(shape) - 1
	if levels < 0 || levels > len(topic) {
		return nil
	}
	f := slices.Clone(topic[:levels])
	for i := range f {
		if shape>>(levels-1-i)&1 == 1 {
			f[i] = "+"
		}
	}
	if id>>checksumBits&1 == 1 {
		f = append(f, "#")
	}
	if len(f) == 0 || f.id() != id {
		return nil
	}
	return f
}
