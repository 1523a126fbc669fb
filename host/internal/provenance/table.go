// Package provenance says where the records of a batch came from: their inputs,
// how those stand, and metadata such as a file's name or a message's key. The
// ingress writes this once, in a table that rides beside the records. A record
// keeps its origin through stages, and the origin is its index in the table.
package provenance

import (
	"encoding/binary"
	"sort"
	"strings"

	"github.com/weir/weir/sdk/abi"
)

var le = binary.LittleEndian

// Table is a series of sections, each a uint32 length and that many bytes. The
// first is what the ABI's import "inputs" gives. Three follow for each name of
// metadata: the name, its runs in order of origin, and their values end to end.
// An empty table says nothing, and a damaged one less than it should.
type Table []byte

// A run is three uint32: an origin, and the start and end of the value that
// holds from there until the next run. Both are absent if there is none.
const (
	runSize = 12
	absent  = ^uint32(0)
)

func (t Table) cut() (section []byte, rest Table) {
	if len(t) < 4 || uint64(le.Uint32(t)) > uint64(len(t)-4) {
		return nil, nil
	}
	end := 4 + int(le.Uint32(t))
	return t[4:end], t[end:]
}

func (t Table) with(section []byte) Table {
	return append(le.AppendUint32(t, uint32(len(section))), section...)
}

// Inputs returns what the ABI's import "inputs" gives.
func (t Table) Inputs() []byte {
	section, _ := t.cut()
	if len(section) < abi.InputsHeadSize {
		return nil
	}
	inputs, spans := uint64(le.Uint32(section)), uint64(le.Uint32(section[4:]))
	if uint64(len(section)) != abi.InputsHeadSize+inputs*abi.InputSize+spans*abi.SpanSize {
		return nil
	}
	return section
}

// Meta returns a value of the record with an origin.
func (t Table) Meta(origin uint32, name string) (value []byte, found bool) {
	if origin == abi.NoOrigin {
		return nil, false
	}
	name = canonical(name)
	_, t = t.cut()
	for len(t) > 0 {
		var column, runs, values []byte
		column, t = t.cut()
		runs, t = t.cut()
		values, t = t.cut()
		if string(column) == name {
			return valueAt(origin, runs, values)
		}
	}
	return nil, false
}

func valueAt(origin uint32, runs, values []byte) (value []byte, found bool) {
	after := sort.Search(len(runs)/runSize, func(i int) bool { return le.Uint32(runs[i*runSize:]) > origin })
	if after == 0 {
		return nil, false
	}
	run := runs[(after-1)*runSize:]
	start, end := le.Uint32(run[4:]), le.Uint32(run[8:])
	if start > end || uint64(end) > uint64(len(values)) {
		return nil, false
	}
	return values[start:end], true
}

const headerPrefix = "header."

// canonical drops the letter case of a header's name, which HTTP does not keep.
func canonical(name string) string {
	if strings.HasPrefix(name, headerPrefix) {
		return strings.ToLower(name)
	}
	return name
}
