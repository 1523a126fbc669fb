package decode

import (
	"bytes"
	"math"
	"math/rand/v2"

	"github.com/weir/weir/host/internal/connector"
)

// This file is how a reader drops records at random, where it can without parsing them.

// maxThinnedInput bounds the input of one chunk.
const maxThinnedInput = 4 << 20

// readThinned goes on from a chunk's first record, as Read would, but drops each with the chunk's chance.
func (r *Reader) readThinned(limit, full int) {
	chunk, scale := r.chunk, -1/math.Log(r.chunk.Dropping)
	chunk.Thinned = true
	// The records dropped before each that is kept have a geometric distribution.
	gap := func() int { return int(min(rand.ExpFloat64()*scale, math.MaxInt32)) }
	stop := r.win.offset() + maxThinnedInput
	for owed, size, count := gap(), 0, 0; ; {
		if chunk.Count > count && owed > 0 {
			chunk.Records = chunk.Records[:size]
			chunk.Count--
			chunk.Shed++
			owed--
		} else if chunk.Count > count {
			owed = gap()
		}
		left := limit - chunk.Count - chunk.Shed - len(chunk.Rejected)
		skipped := r.skipLines(min(owed, left))
		chunk.Shed += skipped
		owed -= skipped
		if skipped >= left || len(chunk.Records) >= full || r.win.offset() >= stop || len(chunk.Rejected) >= maxRejected {
			return
		}
		size = len(chunk.Records)
		count = chunk.Count
		r.takeMany(room{records: 1, bytes: full, input: connector.ChunkBytes})
		if chunk.Count == count && !r.next() {
			return
		}
	}
}

// skipLines consumes up to so many of the lines at hand, while each looks like one whole record.
func (r *Reader) skipLines(most int) (lines int) {
	s := &r.state
	if most <= 0 || !s.OnlyLF || s.AfterCR || s.Format == JSON && (!s.JSONLines || s.InArray || s.Broken || r.opts.Array == "split") {
		return 0
	}
	b, at := r.win.bytes(), 0
	for ; lines < most; lines++ {
		n := bytes.IndexByte(b[at:], '\n')
		if n < 2 {
			break
		}
		if last := b[at+n-1]; s.Format == JSON && (b[at] != '{' || last != '}' && (last != '\r' || b[at+n-2] != '}')) {
			break
		}
		if s.Format == CSV && !r.skippable(b[at:at+n]) {
			break
		}
		at += n + 1
	}
	s.Lines += int64(lines)
	r.win.drop(at)
	return lines
}

// isWholeRow reports whether a line is surely one row, and a record: not a header, a comment or a total.
func (t *table) isWholeRow(line []byte) bool {
	if t.state.Units || t.quote != '"' || bytes.Count(line, []byte{'"'})%2 != 0 {
		return false
	}
	return isDigit(line[0]) || !t.mayBeNotable(line[0]) || !t.isNotable(line[:len(line)+1])
}
